cmake_minimum_required(VERSION 3.25)
project(stoker_examples LANGUAGES CXX)

if(NOT TARGET stoker::client)
  find_package(stoker REQUIRED)
endif()

add_executable(train_fashion train_fashion.cpp)
target_link_libraries(train_fashion PRIVATE stoker::client)

add_library(cifar MODULE cifar_plugin.cpp)
target_link_libraries(cifar PRIVATE stoker::plugin)

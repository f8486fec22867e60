cmake_minimum_required(VERSION 3.25)
project(stoker VERSION 0.2.0 DESCRIPTION "A data loader that keeps training jobs fed" LANGUAGES C CXX)

option(STOKER_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(STOKER_PYTHON "Build the Python extensions, as pip does" OFF)
option(STOKER_WERROR "Treat compiler warnings as errors" OFF)
option(STOKER_CHECK_ODR "Fail to link if one name has two definitions, which needs GCC" OFF)
option(CMAKE_UNITY_BUILD "Compile a target's files together, which saves parsing the same headers for each" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)

if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR stoker/bin)
endif()
include(GNUInstallDirs)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree has the shape of an installation, so the client finds stokerd the same way in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})

# Fusing a multiply with an add changes the rounding, and so the bytes, from one CPU to the next.
add_compile_options(-ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${STOKER_WERROR}>:-Werror>)

if(STOKER_CHECK_ODR)
  # Only link-time optimisation compares the definitions in different files.
  add_compile_options(-flto -ffat-lto-objects)
  add_link_options(-flto=auto -Werror=odr -Werror=lto-type-mismatch)
endif()

find_package(Boost 1.81 REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
if(STOKER_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  find_package(nanobind REQUIRED CONFIG)
endif()

add_subdirectory(proto)
add_subdirectory(common)
add_subdirectory(daemon)
add_subdirectory(client)

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(scripts/deb.cmake)
endif()

if(STOKER_TESTS)
  enable_testing()
  if(STOKER_CHECK_ODR)
    # The product's own links have checked its code, so these use the machine code that is there already.
    add_compile_options(-fno-lto)
    add_link_options(-fno-lto)
  endif()
  add_subdirectory(tests)
  add_subdirectory(docs/examples)
  add_subdirectory(scripts/bench)
endif()

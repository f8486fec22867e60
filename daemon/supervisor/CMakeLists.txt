find_package(spdlog REQUIRED)

add_library(stoker_queue_machine STATIC diagnosis.cpp meter.cpp queue_machine.cpp start_watch.cpp)
target_link_libraries(stoker_queue_machine PUBLIC stoker_common)

add_executable(stokerd
  cleanup.cpp consumers.cpp event_loop.cpp listener.cpp log.cpp main.cpp notify.cpp peer.cpp process.cpp
  queue.cpp queue_forked.cpp queue_status.cpp server.cpp)
target_link_libraries(stokerd PRIVATE stoker_queue_machine stoker_worker Boost::headers CLI11::CLI11 spdlog::spdlog)
install(TARGETS stokerd)

if(NOT SKBUILD)
  configure_file(install_unit.cmake.in install_unit.cmake @ONLY)
  install(SCRIPT ${CMAKE_CURRENT_BINARY_DIR}/install_unit.cmake)
endif()

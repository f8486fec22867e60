find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
file(RELATIVE_PATH bin_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})

# All of the client. The CLI and the tests link it directly, to reach what libstoker hides.
add_library(stoker_client_code STATIC
  src/batch_data.cpp src/connection.cpp src/copies.cpp src/errors.cpp src/feed.cpp src/identity.cpp src/launcher.cpp src/link.cpp src/loader.cpp
  src/notices.cpp src/own_slots.cpp src/plan.cpp src/ranks.cpp src/request.cpp src/session.cpp src/shared_slots.cpp src/spec.cpp src/stream.cpp src/tensor.cpp)
target_include_directories(stoker_client_code PUBLIC include ${DLPACK_INCLUDE_DIR})
set_source_files_properties(src/launcher.cpp PROPERTIES COMPILE_DEFINITIONS STOKER_BIN_FROM_LIB="${bin_from_lib}")
target_link_libraries(stoker_client_code PUBLIC stoker_common ${CMAKE_DL_LIBS})

add_library(stoker_client SHARED $<TARGET_OBJECTS:stoker_client_code>)
add_library(stoker::client ALIAS stoker_client)
target_link_libraries(stoker_client PRIVATE stoker_common ${CMAKE_DL_LIBS})
target_include_directories(stoker_client INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(stoker_client PUBLIC cxx_std_20)
set_target_properties(stoker_client PROPERTIES
  OUTPUT_NAME stoker EXPORT_NAME client VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

add_executable(stoker
  cli/asking.cpp cli/metrics.cpp cli/screen.cpp cli/top.cpp
  cli/bench.cpp cli/cache.cpp cli/data.cpp cli/daemon_commands.cpp cli/main.cpp cli/status_text.cpp
  cli/terminal.cpp)
target_link_libraries(stoker PRIVATE stoker_client_code CLI11::CLI11)
install(TARGETS stoker)

if(STOKER_PYTHON)
  add_subdirectory(python)
endif()
if(SKBUILD)
  return()
endif()

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stoker)
write_basic_package_version_file(stoker-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS stoker_client EXPORT stoker INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT stoker NAMESPACE stoker:: FILE stoker-config.cmake DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/stoker-config-version.cmake DESTINATION ${package_dir})
install(DIRECTORY include/stoker TYPE INCLUDE)

find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
find_package(PNG REQUIRED)
file(RELATIVE_PATH bin_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_BINDIR})

# All of the client. The CLI and the tests link it directly, to reach what libstoker hides.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(stoker_client_code STATIC ${library_sources})
target_include_directories(stoker_client_code PUBLIC include ${DLPACK_INCLUDE_DIR})
set_source_files_properties(src/queue/launcher.cpp PROPERTIES COMPILE_DEFINITIONS STOKER_BIN_FROM_LIB="${bin_from_lib}")
target_link_libraries(stoker_client_code PUBLIC stoker_common ${CMAKE_DL_LIBS})

add_library(stoker_client SHARED $<TARGET_OBJECTS:stoker_client_code>)
add_library(stoker::client ALIAS stoker_client)
target_link_libraries(stoker_client PRIVATE stoker_common ${CMAKE_DL_LIBS})
target_include_directories(stoker_client INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_options(stoker_client PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_features(stoker_client PUBLIC cxx_std_20)
set_target_properties(stoker_client PROPERTIES
  OUTPUT_NAME stoker EXPORT_NAME client VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(stoker ${cli_sources})
target_link_libraries(stoker PRIVATE stoker_client_code CLI11::CLI11 PNG::PNG)
# One unit, so that the headers of CLI11 and JSON are parsed once.
set_target_properties(stoker PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
install(TARGETS stoker)
# `stoker run` finds this file from its own path, in the build tree as in an installation.
cmake_path(REPLACE_FILENAME CMAKE_INSTALL_BINDIR share/stoker OUTPUT_VARIABLE startup_dir)
configure_file(cli/sitecustomize.py ${PROJECT_BINARY_DIR}/${startup_dir}/sitecustomize.py COPYONLY)
install(FILES cli/sitecustomize.py DESTINATION ${startup_dir})

if(STOKER_PYTHON)
  add_subdirectory(python)
endif()

# A plug-in needs two headers, and links nothing.
set(plugin_headers ${PROJECT_SOURCE_DIR}/proto/include/stoker/plugin.h include/stoker/plugin.hpp)
if(SKBUILD)
  install(FILES ${plugin_headers} DESTINATION stoker/include/stoker)
  return()
endif()
add_library(stoker_plugin INTERFACE)
add_library(stoker::plugin ALIAS stoker_plugin)
target_include_directories(stoker_plugin INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/proto/include;${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(stoker_plugin INTERFACE cxx_std_20)
set_target_properties(stoker_plugin PROPERTIES EXPORT_NAME plugin)
install(FILES ${plugin_headers} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/stoker)

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/stoker)
write_basic_package_version_file(stoker-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS stoker_client stoker_plugin EXPORT stoker INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT stoker NAMESPACE stoker:: FILE stoker-config.cmake DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/stoker-config-version.cmake DESTINATION ${package_dir})
install(DIRECTORY include/stoker TYPE INCLUDE)
install(FILES ../docs/man/stoker.1 ../docs/man/stokerd.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

function(install_completion shell destination name)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/completion.${shell})
  add_custom_command(TARGET stoker POST_BUILD COMMAND stoker completion ${shell} > ${script} BYPRODUCTS ${script})
  install(FILES ${script} DESTINATION ${destination} RENAME ${name})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  install_completion(bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions stoker)
  install_completion(fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d stoker.fish)
  install_completion(zsh ${CMAKE_INSTALL_DATADIR}/zsh/site-functions _stoker)
endif()

find_package(ZLIB REQUIRED)

stoker_test(test_system
  SOURCES cli_test.cpp environment_test.cpp crash_points_test.cpp faults_test.cpp fields_test.cpp harness.cpp healing_test.cpp leases_test.cpp opening_test.cpp resume_test.cpp samplers_test.cpp service_test.cpp sources_test.cpp stream_test.cpp
  LIBRARIES stoker_client_code stoker_image_fixtures ZLIB::ZLIB)
target_compile_definitions(test_system PRIVATE BIN_DIR="$<TARGET_FILE_DIR:stokerd>")
add_dependencies(test_system stokerd stoker)

add_test(NAME "an installed Stoker builds and runs the C++ example"
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR} ${PROJECT_SOURCE_DIR}/docs/examples
          -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}")
set_tests_properties("an installed Stoker builds and runs the C++ example" PROPERTIES SKIP_RETURN_CODE 77)

if(PROJECT_IS_TOP_LEVEL AND CMAKE_BUILD_TYPE STREQUAL "Release")
  add_test(NAME "the Debian package has all the files, their libraries and a valid unit"
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/deb_test.sh ${PROJECT_BINARY_DIR})
  set_tests_properties("the Debian package has all the files, their libraries and a valid unit" PROPERTIES SKIP_RETURN_CODE 77)
endif()

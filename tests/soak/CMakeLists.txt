find_package(ZLIB REQUIRED)

file(GLOB soak_sources CONFIGURE_DEPENDS *.cpp)
add_executable(test_soak ${soak_sources} ../system/harness.cpp)
target_link_libraries(test_soak PRIVATE stoker_client_code stoker_image_fixtures ZLIB::ZLIB)
target_compile_definitions(test_soak PRIVATE BIN_DIR="$<TARGET_FILE_DIR:stokerd>")
target_compile_options(test_soak PRIVATE -O0)
set_target_properties(test_soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(test_soak stokerd)

add_test(NAME "streams stay the same through a short soak of random faults" COMMAND test_soak 500)

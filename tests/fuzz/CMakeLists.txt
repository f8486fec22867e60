option(STOKER_LIBFUZZER "Link the fuzz targets with libFuzzer, as the fuzz preset does" OFF)
find_package(ZLIB REQUIRED)

file(GLOB targets CONFIGURE_DEPENDS targets/*.cpp)
add_library(stoker_fuzz_targets OBJECT ${targets})
target_link_libraries(stoker_fuzz_targets PUBLIC stoker_image_fixtures stoker_sources ZLIB::ZLIB)

if(STOKER_LIBFUZZER)
  # The plan is all of the client that the targets need.
  add_executable(fuzz libfuzzer.cpp ${PROJECT_SOURCE_DIR}/client/src/order/plan.cpp
    ${PROJECT_SOURCE_DIR}/client/src/order/epoch_order.cpp)
  target_link_libraries(fuzz PRIVATE stoker_fuzz_targets)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(stoker_fuzz_targets PRIVATE -O0)
  stoker_test(test_fuzz SOURCES findings_test.cpp mutation_test.cpp LIBRARIES stoker_fuzz_targets stoker_client_code)
  # Puts the entry points in the compile database, for clang-tidy.
  add_library(stoker_fuzz_entry OBJECT EXCLUDE_FROM_ALL libfuzzer.cpp)
  target_link_libraries(stoker_fuzz_entry PRIVATE stoker_fuzz_targets)
endif()

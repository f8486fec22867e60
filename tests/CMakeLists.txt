find_package(Catch2 REQUIRED)
include(Catch)

add_library(stoker_test_support STATIC support/support.cpp)
target_link_libraries(stoker_test_support PUBLIC stoker_common Catch2::Catch2)
add_library(stoker_test_main STATIC support/main.cpp)
target_link_libraries(stoker_test_main PUBLIC stoker_test_support)

# Adds a test program. CTest runs each of its cases as a separate process.
function(stoker_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE stoker_test_main ${ARG_LIBRARIES})
  # A test's own code is not worth optimising, and Catch2's macros make that slow.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  catch_discover_tests(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()
target_compile_options(stoker_test_main PRIVATE -O0)

# The folders mirror the product's. Small ones share a program, since each program takes time to link.
file(GLOB core_tests CONFIGURE_DEPENDS proto/*.cpp common/*.cpp daemon/supervisor/*.cpp client/*/*.cpp)
stoker_test(test_core SOURCES ${core_tests} LIBRARIES stoker_client_code stoker_queue_machine)
# The ring's tests have a program of their own, so that ThreadSanitizer's build needs only common/.
stoker_test(test_ring SOURCES common/ring/ring_test.cpp common/ring/worker_threads.cpp)

add_subdirectory(support/images)
add_subdirectory(daemon)
add_subdirectory(daemon/sources)
add_subdirectory(system)
add_subdirectory(soak)
add_subdirectory(fuzz)

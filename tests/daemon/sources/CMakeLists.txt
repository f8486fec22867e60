find_package(ZLIB REQUIRED)

# The tests of the sources, the cache and remote files share a program, since each program takes time to link.
file(GLOB_RECURSE source_tests CONFIGURE_DEPENDS *_test.cpp ../cache/*_test.cpp ../remote/*_test.cpp)
stoker_test(test_sources SOURCES ${source_tests} LIBRARIES stoker_sources ZLIB::ZLIB)

find_package(ZLIB REQUIRED)

stoker_test(test_sources
  SOURCES cache_test.cpp idx_test.cpp image_folder_test.cpp remote_test.cpp store_test.cpp
  LIBRARIES stoker_sources ZLIB::ZLIB)

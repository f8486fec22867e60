find_package(LibArchive REQUIRED)
find_package(ZLIB REQUIRED)

add_library(stoker_sources STATIC
  bus_error_guard.cpp
  contents.cpp
  data_file.cpp
  file_list.cpp
  file_reader.cpp
  file_watch.cpp
  folder_classes.cpp
  folder_index.cpp
  folder_scan.cpp
  gzip.cpp
  idx.cpp
  idx_file.cpp
  image_folder.cpp
  mix.cpp
  names.cpp
  source.cpp)
target_link_libraries(stoker_sources PUBLIC stoker_cache stoker_common stoker_remote PRIVATE LibArchive::LibArchive ZLIB::ZLIB)

add_subdirectory(shards)
add_subdirectory(tables)

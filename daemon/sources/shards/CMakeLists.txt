find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

target_sources(stoker_sources PRIVATE
  crc32c.cpp
  recordio.cpp
  shard_index.cpp
  shard_scan.cpp
  shard_source.cpp
  shards.cpp
  tar_scan.cpp
  tf_example.cpp
  tfrecord.cpp
  webdataset.cpp)
target_include_directories(stoker_sources SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

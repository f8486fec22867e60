find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

add_library(stoker_cache STATIC cache.cpp directory.cpp hash.cpp mapped_file.cpp stamp.cpp store.cpp store_file.cpp)
target_include_directories(stoker_cache SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(stoker_cache PUBLIC stoker_common)

# xxHash does not compile at -Og.
set_source_files_properties(hash.cpp PROPERTIES COMPILE_OPTIONS -O2)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(stoker_cache PRIVATE hash_avx2.cpp)
  set_source_files_properties(hash_avx2.cpp PROPERTIES COMPILE_OPTIONS "-O2;-mavx2")
endif()

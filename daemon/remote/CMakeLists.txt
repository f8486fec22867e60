find_package(CURL 7.75 REQUIRED)
find_package(pugixml REQUIRED)
pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)

# libcurl is loaded at its first use, so only its headers are needed here.
add_library(stoker_remote STATIC
  aws_file.cpp
  aws_settings.cpp
  curl.cpp
  download.cpp
  http_client.cpp
  objects.cpp
  page_store.cpp
  pages.cpp
  prefetch_buffer.cpp
  prefetcher.cpp
  reply.cpp
  s3_listing.cpp
  s3_xml.cpp
  sequential_reader.cpp
  target.cpp
  transfer.cpp)
target_include_directories(stoker_remote SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
target_link_libraries(stoker_remote PUBLIC stoker_cache stoker_common
  PRIVATE PkgConfig::INIH pugixml::pugixml Threads::Threads ${CMAKE_DL_LIBS})

if(SKBUILD)
  add_library(stoker_curl MODULE curl_anchor.cpp)
  target_link_libraries(stoker_curl PRIVATE CURL::libcurl)
  install(TARGETS stoker_curl DESTINATION stoker/lib)
  add_dependencies(stoker_remote stoker_curl)
endif()

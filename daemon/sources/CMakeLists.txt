find_package(ICU REQUIRED COMPONENTS uc)
find_package(LibArchive REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_sources STATIC ${sources})
target_include_directories(stoker_sources SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(stoker_sources PUBLIC stoker_cache stoker_common stoker_helpers stoker_plugins stoker_remote
  PRIVATE stoker_codecs Boost::headers ICU::uc LibArchive::LibArchive simdjson::simdjson ZLIB::ZLIB)

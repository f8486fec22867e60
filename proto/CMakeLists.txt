find_path(RAPIDJSON_INCLUDE_DIR rapidjson/encodedstream.h REQUIRED)
find_library(UNISTRING_LIBRARY unistring REQUIRED)

add_library(stoker_proto STATIC address.cpp arguments.cpp document.cpp encoding.cpp field.cpp file_names.cpp index_request.cpp lanes.cpp messages.cpp op_traits.cpp schema.cpp spec.cpp state.cpp text.cpp)
target_include_directories(stoker_proto PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(stoker_proto PUBLIC STOKER_VERSION="${PROJECT_VERSION}")
target_include_directories(stoker_proto SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})
target_link_libraries(stoker_proto PUBLIC nlohmann_json::nlohmann_json PRIVATE ${UNISTRING_LIBRARY})
# Its JSON conversions must be declared before any file uses the library.
set_source_files_properties(messages.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

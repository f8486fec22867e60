file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cpp)
stoker_extension(_client ${binding_sources})
target_link_libraries(_client PRIVATE stoker_client_code)

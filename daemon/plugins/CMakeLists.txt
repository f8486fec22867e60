add_library(stoker_plugins STATIC plugin_library.cpp)
target_link_libraries(stoker_plugins PUBLIC stoker_common PRIVATE ${CMAKE_DL_LIBS})

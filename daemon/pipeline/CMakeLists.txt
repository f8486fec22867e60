file(GLOB sources CONFIGURE_DEPENDS *.cpp ../ops/*/*.cpp)
add_library(stoker_pipeline STATIC ${sources})
target_link_libraries(stoker_pipeline PUBLIC stoker_audio stoker_common stoker_image stoker_sources)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_image STATIC ${sources})
target_link_libraries(stoker_image PUBLIC stoker_codecs PRIVATE PkgConfig::HWY)
# Highway includes it again for each instruction set.
set_source_files_properties(kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

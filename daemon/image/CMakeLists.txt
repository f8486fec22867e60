file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_image STATIC ${sources})
target_link_libraries(stoker_image PUBLIC stoker_codecs PRIVATE PkgConfig::HWY)
# Highway includes these files again for each instruction set.
file(GLOB vector_loops kernels/*kernels.cpp)
set_source_files_properties(${vector_loops} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Without this, the compiler does not vectorise a loop that chooses between floats. It changes no result.
set_source_files_properties(kernels/tap_kernels.cpp PROPERTIES COMPILE_OPTIONS -fno-trapping-math)

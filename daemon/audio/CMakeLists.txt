pkg_check_modules(SOXR REQUIRED IMPORTED_TARGET soxr)
# Only KISS FFT's C++ template is used, so its library is not linked.
find_file(KISSFFT_HEADER kissfft/kissfft.hh REQUIRED)
cmake_path(GET KISSFFT_HEADER PARENT_PATH kissfft_folder)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_audio STATIC ${sources})
target_include_directories(stoker_audio SYSTEM PRIVATE ${kissfft_folder})
target_link_libraries(stoker_audio PUBLIC stoker_codecs PRIVATE PkgConfig::HWY PkgConfig::SOXR)
# Highway includes this file again for each instruction set. The option lets the compiler vectorise a loop that
# chooses between floats, and changes no result.
set_source_files_properties(mel_kernels.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -fno-trapping-math)

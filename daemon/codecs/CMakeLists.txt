find_package(GIF 5.2 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET sndfile)
pkg_check_modules(MPG123 REQUIRED IMPORTED_TARGET libmpg123>=1.27)
pkg_check_modules(WEBP REQUIRED IMPORTED_TARGET libwebp libwebpdemux)
pkg_check_modules(HWY REQUIRED IMPORTED_TARGET GLOBAL libhwy)
# FFmpeg is loaded at its first use, so only its headers are needed here.
pkg_check_modules(FFMPEG REQUIRED libavformat>=59.27 libavcodec libavutil libswresample libswscale)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_codecs STATIC ${sources})
target_include_directories(stoker_codecs SYSTEM PUBLIC ${FFMPEG_INCLUDE_DIRS})
target_link_libraries(stoker_codecs PUBLIC stoker_cache
  PRIVATE GIF::GIF JPEG::JPEG PNG::PNG TIFF::TIFF PkgConfig::SNDFILE PkgConfig::MPG123
    PkgConfig::WEBP PkgConfig::HWY Boost::headers ${CMAKE_DL_LIBS})
# Highway includes these files again for each instruction set.
set_source_files_properties(image/rgba8.cpp image/jpeg/entropy.cpp image/jpeg/samples.cpp video/yuv_kernels.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

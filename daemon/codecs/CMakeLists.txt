find_package(GIF 5.2 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET sndfile)
pkg_check_modules(MPG123 REQUIRED IMPORTED_TARGET libmpg123>=1.27)
pkg_check_modules(WEBP REQUIRED IMPORTED_TARGET libwebp libwebpdemux)
pkg_check_modules(HWY REQUIRED IMPORTED_TARGET GLOBAL libhwy)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_codecs STATIC ${sources})
target_link_libraries(stoker_codecs PUBLIC stoker_cache
  PRIVATE GIF::GIF JPEG::JPEG PNG::PNG TIFF::TIFF PkgConfig::SNDFILE PkgConfig::MPG123
    PkgConfig::WEBP PkgConfig::HWY)
# Highway includes these files again for each instruction set.
set_source_files_properties(image/rgba8.cpp image/jpeg/entropy.cpp image/jpeg/samples.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

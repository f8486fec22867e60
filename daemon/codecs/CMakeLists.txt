find_package(GIF 5.2 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(TIFF 4.5 REQUIRED)
pkg_check_modules(SNDFILE REQUIRED IMPORTED_TARGET sndfile)
pkg_check_modules(MPG123 REQUIRED IMPORTED_TARGET libmpg123>=1.27)
pkg_check_modules(WEBP REQUIRED IMPORTED_TARGET libwebp libwebpdemux)
pkg_check_modules(HWY REQUIRED IMPORTED_TARGET GLOBAL libhwy)

add_library(stoker_codecs STATIC
  audio_decoder.cpp audio_framing.cpp mp3_decoder.cpp
  exif.cpp image_decoder.cpp image_stores.cpp npy.cpp plain_codec.cpp rgba8.cpp raster.cpp
  bmp.cpp gif.cpp png.cpp pnm.cpp tiff.cpp webp.cpp
  jpeg/codec.cpp jpeg/decoder.cpp jpeg/entropy.cpp jpeg/huffman.cpp jpeg/library.cpp jpeg/block_renderer.cpp
  jpeg/samples.cpp jpeg/scan.cpp)
target_link_libraries(stoker_codecs PUBLIC stoker_cache
  PRIVATE GIF::GIF JPEG::JPEG PNG::PNG TIFF::TIFF PkgConfig::SNDFILE PkgConfig::MPG123
    PkgConfig::WEBP PkgConfig::HWY)
# Highway includes these again for each instruction set.
set_source_files_properties(rgba8.cpp jpeg/entropy.cpp jpeg/samples.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

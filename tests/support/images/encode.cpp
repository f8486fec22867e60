#include "tests/support/images/encode.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>

// libjpeg's header needs <cstdio> before it.
#include <jpeglib.h>
#include <png.h>
#include <webp/encode.h>
#include <webp/mux.h>

#include "common/errors.hpp"

namespace stoker::test {
namespace {

/// The result is not const, since the C libraries take their input that way.
std::uint8_t* data_of(const std::string& bytes) {
  return reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));
}

std::uint8_t* row_of(const Array& image, std::int64_t y) {
  return data_of(image.bytes) + y * (std::ssize(image.bytes) / image.shape[0]);
}

}  // namespace

std::string encode_jpeg(const Array& image, const JpegOptions& options) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  errors.emit_message = [](j_common_ptr, int) {};
  jpeg_create_compress(&jpeg);
  unsigned char* data = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &data, &size);
  jpeg.image_height = image.shape[0];
  jpeg.image_width = image.shape[1];
  jpeg.input_components = static_cast<int>(image.shape[2]);
  jpeg.in_color_space = std::array{JCS_GRAYSCALE, JCS_UNKNOWN, JCS_RGB, JCS_CMYK}.at(image.shape[2] - 1);
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, options.quality, FALSE);
  jpeg.optimize_coding = options.fitted_codes ? TRUE : FALSE;
  if (options.ycck) jpeg_set_colorspace(&jpeg, JCS_YCCK);
  jpeg.comp_info[0].h_samp_factor = options.luma_across;
  jpeg.comp_info[0].v_samp_factor = options.luma_down;
  jpeg.restart_interval = options.restart_interval;
  if (options.progressive) jpeg_simple_progression(&jpeg);
  const std::array<jpeg_scan_info, 3> scans{
      {{1, {0}, 0, 63, 0, 0}, {1, {1}, 0, 63, 0, 0}, {1, {2}, 0, 63, 0, 0}}};
  if (options.separate_scans) {
    jpeg.scan_info = scans.data();
    jpeg.num_scans = scans.size();
  }

  jpeg_start_compress(&jpeg, TRUE);
  if (!options.exif.empty()) {
    const std::string block = std::string("Exif\0\0", 6) + options.exif;
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, data_of(block), block.size());
  }
  for (std::int64_t y = 0; y < image.shape[0]; ++y) {
    JSAMPROW row = row_of(image, y);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(data, data + size);
  std::free(data);
  return file;
}

std::string encode_png(const Array& image, const PngOptions& options) {
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp writer, png_bytep data, std::size_t size) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(data, data + size);
  };
  png_set_write_fn(png, &file, append, [](png_structp) {});
  constexpr std::array kTypes{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                              PNG_COLOR_TYPE_RGBA};
  png_set_IHDR(png, info, image.shape[1], image.shape[0], image.dtype == proto::DType::uint16 ? 16 : 8,
               options.palette.empty() ? kTypes.at(image.shape[2] - 1) : PNG_COLOR_TYPE_PALETTE,
               PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  if (!options.palette.empty()) {
    png_set_PLTE(png, info, reinterpret_cast<png_const_colorp>(options.palette.data()),
                 static_cast<int>(options.palette.size() / 3));
  }
  if (!options.opacities.empty()) {
    png_set_tRNS(png, info, options.opacities.data(), static_cast<int>(options.opacities.size()), nullptr);
  }
  if (!options.exif.empty()) png_set_eXIf_1(png, info, options.exif.size(), data_of(options.exif));
  png_write_info(png, info);
  png_set_swap(png);
  for (std::int64_t y = 0; y < image.shape[0]; ++y) png_write_row(png, row_of(image, y));
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

std::string encode_webp(const std::vector<Array>& frames, const std::string& exif) {
  WebPMux* mux = WebPMuxNew();
  for (const Array& image : frames) {
    const auto width = static_cast<int>(image.shape[1]);
    std::uint8_t* data = nullptr;
    WebPMuxFrameInfo frame{};
    frame.bitstream.size =
        WebPEncodeLosslessRGBA(row_of(image, 0), width, static_cast<int>(image.shape[0]), 4 * width, &data);
    frame.bitstream.bytes = data;
    frame.id = WEBP_CHUNK_ANMF;
    const WebPMuxError status =
        frames.size() == 1 ? WebPMuxSetImage(mux, &frame.bitstream, 1) : WebPMuxPushFrame(mux, &frame, 1);
    WebPFree(data);
    STOKER_CHECK(status == WEBP_MUX_OK);
  }
  const WebPMuxAnimParams animation{};
  if (frames.size() > 1) WebPMuxSetAnimationParams(mux, &animation);
  const WebPData block{data_of(exif), exif.size()};
  if (!exif.empty()) WebPMuxSetChunk(mux, "EXIF", &block, 1);
  WebPData assembled{};
  STOKER_CHECK(WebPMuxAssemble(mux, &assembled) == WEBP_MUX_OK);
  std::string file(assembled.bytes, assembled.bytes + assembled.size);
  WebPDataClear(&assembled);
  WebPMuxDelete(mux);
  return file;
}

std::string exif_with_orientation(int orientation, bool big_endian) {
  std::string block = big_endian ? "MM" : "II";
  // The magic number, the directory's offset, its one entry, and the offset of no further directory.
  const std::array<std::array<int, 2>, 9> numbers{
      {{42, 2}, {8, 4}, {1, 2}, {0x112, 2}, {3, 2}, {1, 4}, {orientation, 2}, {0, 2}, {0, 4}}};
  for (const auto& [value, bytes] : numbers) {
    for (int i = 0; i < bytes; ++i) block += static_cast<char>(value >> 8 * (big_endian ? bytes - 1 - i : i));
  }
  return block;
}

}  // namespace stoker::test

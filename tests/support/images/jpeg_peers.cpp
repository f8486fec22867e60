#include "tests/support/images/jpeg_peers.hpp"

#include <csetjmp>
#include <cstdlib>

#include "daemon/codecs/image/jpeg/library.hpp"

namespace stoker::test {
namespace {

std::span<const std::uint8_t> bytes_in(std::string_view file) {
  return {reinterpret_cast<const std::uint8_t*>(file.data()), file.size()};
}

/// Reads the header, and calls `use`, which must own nothing. Returns whether libjpeg let it end.
template <class Use>
bool with_header(std::string_view file, const Use& use) {
  jpeg_decompress_struct jpeg{};
  jpeg_error_mgr errors{};
  std::jmp_buf landing{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg.client_data = &landing;
  errors.emit_message = [](j_common_ptr, int) {};
  errors.error_exit = [](j_common_ptr self) {
    std::longjmp(*static_cast<std::jmp_buf*>(self->client_data), 1);
  };
  if (setjmp(landing) != 0) {
    jpeg_destroy_decompress(&jpeg);
    return false;
  }
  jpeg_create_decompress(&jpeg);
  jpeg_mem_src(&jpeg, bytes_in(file).data(), file.size());
  jpeg_read_header(&jpeg, TRUE);
  use(jpeg);
  jpeg_destroy_decompress(&jpeg);
  return true;
}

Array copy_of(const daemon::Raster& pixels, std::int64_t width, std::int64_t height) {
  Array image{.shape = {height, width, daemon::kRgba8Bytes}, .bytes = {}};
  for (std::int64_t y = 0; y < height; ++y) {
    image.bytes.append(reinterpret_cast<const char*>(pixels.at(0, y)), width * daemon::kRgba8Bytes);
  }
  return image;
}

}  // namespace

std::optional<daemon::jpeg::Frame> frame_of(std::string_view file) {
  daemon::jpeg::Frame frame;
  bool usual = false;
  with_header(file, [&](const jpeg_decompress_struct& jpeg) {
    usual = daemon::jpeg::describe(jpeg, bytes_in(file), frame);
  });
  return usual ? std::optional(frame) : std::nullopt;
}

std::optional<Array> decode_with_library(std::string_view file) {
  Array image;
  const bool decoded = with_header(file, [&](jpeg_decompress_struct& jpeg) {
    jpeg.out_color_space = JCS_EXT_RGBA;
    jpeg_start_decompress(&jpeg);
    image.shape = {jpeg.output_height, jpeg.output_width, daemon::kRgba8Bytes};
    image.bytes.resize(image.shape.elements());
    while (jpeg.output_scanline < jpeg.output_height) {
      auto* row = reinterpret_cast<JSAMPROW>(
          &image.bytes[daemon::kRgba8Bytes * jpeg.output_scanline * jpeg.output_width]);
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
  });
  return decoded ? std::optional(image) : std::nullopt;
}

bool has_tame_coefficients(std::string_view file) {
  // The first pass makes at most 5.6 times their sum, and the second adds two of its results.
  constexpr std::int64_t kLargestSum = 5800;
  std::int64_t largest = 0;
  with_header(file, [&](jpeg_decompress_struct& jpeg) {
    jvirt_barray_ptr* planes = jpeg_read_coefficients(&jpeg);
    for (int c = 0; c < jpeg.num_components; ++c) {
      const jpeg_component_info& info = jpeg.comp_info[c];
      for (JDIMENSION y = 0; y < info.height_in_blocks; ++y) {
        JBLOCKROW row =
            *jpeg.mem->access_virt_barray(reinterpret_cast<j_common_ptr>(&jpeg), planes[c], y, 1, FALSE);
        for (JDIMENSION x = 0; x < info.width_in_blocks; ++x) {
          std::int64_t sum = 0;
          for (int i = 0; i < DCTSIZE2; ++i)
            sum += std::abs(std::int64_t{row[x][i]}) * info.quant_table->quantval[i];
          largest = std::max(largest, sum);
        }
      }
    }
  });
  return largest < kLargestSum;
}

std::optional<Array> decode_with_own(const daemon::jpeg::Frame& frame, const daemon::Rect& window,
                                     daemon::Store* indexes, std::int64_t shrink) {
  // One decoder serves every call, so that what a frame leaves behind would show in the next.
  static daemon::jpeg::Decoder decoder;
  daemon::Scratch scratch;
  const auto pixels = decoder.open(frame) ? decoder.decode(window, shrink, indexes, scratch) : std::nullopt;
  return pixels ? std::optional(copy_of(*pixels, window.width, window.height)) : std::nullopt;
}

Array cut(const Array& image, const daemon::Rect& window) {
  const daemon::Raster all{bytes_in(image.bytes).data(), image.shape[1] * daemon::kRgba8Bytes,
                           daemon::kRgba8Bytes};
  return copy_of(all.from(window), window.width, window.height);
}

daemon::Rect random_window(std::int64_t width, std::int64_t height, common::Draws& draws) {
  const auto below = [&](std::int64_t count) { return static_cast<std::int64_t>(draws.below(count)); };
  daemon::Rect window{below(width), below(height)};
  window.width = 1 + below(width - window.left);
  window.height = 1 + below(height - window.top);
  return window;
}

}  // namespace stoker::test

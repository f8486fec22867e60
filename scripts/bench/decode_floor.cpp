#include "scripts/bench/decode_floor.hpp"

#include <cmath>
#include <cstdio>
#include <ctime>

#include "common/random.hpp"

// This header must come after <cstdio>, which it needs.
#include <jpeglib.h>

namespace stoker::bench {
namespace {

struct Crop {
  JDIMENSION left;
  JDIMENSION top;
  JDIMENSION width;
  JDIMENSION height;
};

/// Draws a crop from the distribution of RandomResizedCrop's defaults.
Crop draw_crop(JDIMENSION width, JDIMENSION height, common::Draws& draws) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = draws.uniform(0.08, 1) * width * height;
    const double ratio = std::pow(4.0 / 3, draws.uniform(-1, 1));
    const auto across = static_cast<JDIMENSION>(std::lround(std::sqrt(area * ratio)));
    const auto down = static_cast<JDIMENSION>(std::lround(std::sqrt(area / ratio)));
    if (across == 0 || down == 0 || across > width || down > height) continue;
    return {static_cast<JDIMENSION>(draws.below(width - across + 1)),
            static_cast<JDIMENSION>(draws.below(height - down + 1)), across, down};
  }
  const JDIMENSION across = std::min(width, height * 4 / 3);
  const JDIMENSION down = std::min(height, width * 4 / 3);
  return {(width - across) / 2, (height - down) / 2, across, down};
}

void decode_crop(const std::string& jpeg, common::Draws& draws, std::vector<JSAMPLE>& pixels) {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct decoder{};
  decoder.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, reinterpret_cast<const unsigned char*>(jpeg.data()), jpeg.size());
  jpeg_read_header(&decoder, TRUE);
  if (decoder.num_components < 4) decoder.out_color_space = JCS_RGB;
  jpeg_start_decompress(&decoder);
  Crop crop = draw_crop(decoder.output_width, decoder.output_height, draws);
  jpeg_crop_scanline(&decoder, &crop.left, &crop.width);
  const std::size_t stride = std::size_t{crop.width} * static_cast<std::size_t>(decoder.output_components);
  if (pixels.size() < stride * crop.height) pixels.resize(stride * crop.height);
  jpeg_skip_scanlines(&decoder, crop.top);
  for (JDIMENSION y = 0; y < crop.height; ++y) {
    JSAMPROW row = &pixels[y * stride];
    jpeg_read_scanlines(&decoder, &row, 1);
  }
  jpeg_destroy_decompress(&decoder);
}

}  // namespace

double crop_decode_seconds(const std::vector<std::string>& jpegs, int passes) {
  common::Draws draws(0);
  std::vector<JSAMPLE> pixels;
  const std::clock_t start = std::clock();
  for (int pass = 0; pass < passes; ++pass) {
    for (const std::string& jpeg : jpegs) decode_crop(jpeg, draws, pixels);
  }
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / passes /
         static_cast<double>(jpegs.size());
}

}  // namespace stoker::bench

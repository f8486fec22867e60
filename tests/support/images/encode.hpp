#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/images/harness.hpp"

// Image files made from (H, W, C) arrays by the reference libraries.

namespace stoker::test {

struct JpegOptions {
  int luma_across = 2;  ///< Luma samples to one of chroma.
  int luma_down = 2;
  bool progressive = false;
  bool separate_scans = false;  ///< One sequential scan for each of three components.
  bool ycck = false;            ///< For four channels, which are otherwise stored as CMYK.
  unsigned restart_interval = 0;
  std::string exif = {};
  int quality = 75;
  bool fitted_codes = false;  ///< Huffman codes made for the image, and not the standard's.
};

struct PngOptions {
  std::vector<std::uint8_t> palette = {};  ///< RGB triples.
  std::vector<std::uint8_t> opacities = {};
  std::string exif = {};
};

std::string encode_jpeg(const Array& image, const JpegOptions& options = {});
/// The values are uint8 or uint16.
std::string encode_png(const Array& image, const PngOptions& options = {});
/// Encodes RGBA frames losslessly. More than one frame makes an animation.
std::string encode_webp(const std::vector<Array>& frames, const std::string& exif = {});

/// Returns an EXIF block, without the prefix that it has in a JPEG.
std::string exif_with_orientation(int orientation, bool big_endian);

}  // namespace stoker::test

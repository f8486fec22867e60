#pragma once

#include <optional>
#include <string_view>

#include "daemon/codecs/image/jpeg/decoder.hpp"
#include "tests/unit/images/harness.hpp"

// Stoker's JPEG decoder and libjpeg's, each on its own.

namespace stoker::test {

/// Nothing where libjpeg refuses the header, or the file is not of the kind that Stoker's decoder takes.
std::optional<daemon::jpeg::Frame> frame_of(std::string_view file);

/// The whole image, as (H, W, 4). Nothing where libjpeg fails.
std::optional<Array> decode_with_library(std::string_view file);

/// Whether the coefficients are too small to overflow 16 bits in any inverse DCT. Past that, libjpeg's own
/// paths disagree.
bool has_tame_coefficients(std::string_view file);

/// As (H, W, 4). Nothing where the decoder leaves the frame to libjpeg.
std::optional<Array> decode_with_own(const daemon::jpeg::Frame& frame, const daemon::Rect& window,
                                     daemon::Store* indexes = nullptr, std::int64_t shrink = 1);

/// Of an (H, W, 4) image.
Array cut(const Array& image, const daemon::Rect& window);
daemon::Rect random_window(std::int64_t width, std::int64_t height, common::Draws& draws);

}  // namespace stoker::test

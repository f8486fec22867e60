#pragma once

#include <optional>
#include <string_view>

#include "daemon/codecs/image/jpeg/decoder.hpp"
#include "tests/support/images/harness.hpp"

// Stoker's JPEG decoder and libjpeg's, each on its own.

namespace stoker::test {

/// Returns nothing if libjpeg refuses the header, or if Stoker's decoder does not take this kind of file.
std::optional<daemon::jpeg::Frame> frame_of(std::string_view file);

/// Returns the whole image as (H, W, 4), or nothing if libjpeg fails.
std::optional<Array> decode_with_library(std::string_view file);

/// Returns whether no inverse DCT of the coefficients can overflow 16 bits. If one can, libjpeg's own
/// paths disagree.
bool has_tame_coefficients(std::string_view file);

/// Returns the window as (H, W, 4), or nothing if the decoder leaves the frame to libjpeg.
std::optional<Array> decode_with_own(const daemon::jpeg::Frame& frame, const daemon::Rect& window,
                                     daemon::Store* indexes = nullptr, std::int64_t shrink = 1);

/// Returns a window of an (H, W, 4) image.
Array cut(const Array& image, const daemon::Rect& window);
daemon::Rect random_window(std::int64_t width, std::int64_t height, common::Draws& draws);

}  // namespace stoker::test

#pragma once

// libjpeg's headers need <cstdio> before them.
#include <cstdio>
// The set of messages depends on the configuration that jpeglib.h includes.
#include <jpeglib.h>
// So jerror.h must come after jpeglib.h.
#include <jerror.h>

#include "daemon/codecs/image/jpeg/frame.hpp"

namespace stoker::daemon::jpeg {

/// Fills in `frame` from the header that libjpeg has just read. Returns false if the file is not of the kind
/// that Frame describes.
bool describe(const jpeg_decompress_struct& header, std::span<const std::uint8_t> file, Frame& frame);

}  // namespace stoker::daemon::jpeg

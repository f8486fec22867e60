#pragma once

// libjpeg's headers need <cstdio> before them.
#include <cstdio>
// Which messages exist depends on the configuration that jpeglib.h brings in.
#include <jpeglib.h>
// So this comes last.
#include <jerror.h>

#include "daemon/codecs/image/jpeg/frame.hpp"

namespace stoker::daemon::jpeg {

/// Describes the file whose header libjpeg has just read. Returns false if it is not of the usual kind.
bool describe(const jpeg_decompress_struct& header, std::span<const std::uint8_t> file, Frame& frame);

}  // namespace stoker::daemon::jpeg

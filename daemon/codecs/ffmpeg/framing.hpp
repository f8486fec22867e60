#pragma once

#include <cstdint>

#include "daemon/codecs/ffmpeg/media_file.hpp"

// FFmpeg may take the end of a cut MP4 or AVI file for its proper end. These functions return the size that
// such a file must at least have, by the headers of its outermost parts.

namespace stoker::daemon::ffmpeg {

std::uint64_t announced_mp4_size(const MediaFile& file);
std::uint64_t announced_avi_size(const MediaFile& file);

}  // namespace stoker::daemon::ffmpeg

#pragma once

#include <cstdint>
#include <span>

#include "daemon/codecs/audio/clip_builder.hpp"

namespace stoker::daemon {

/// Adds the sound track of a file such as an M4A or a video to the clip, with FFmpeg. Throws BadSample, also
/// if FFmpeg is not installed.
void decode_sound_track(std::span<const std::uint8_t> file, std::string_view format, ClipBuilder& clip);

}  // namespace stoker::daemon

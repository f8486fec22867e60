#pragma once

#include <cstdint>
#include <span>

#include "daemon/codecs/audio/clip_builder.hpp"

namespace stoker::daemon {

/// Adds all frames of MPEG audio to the clip, also if several files were concatenated. Throws BadSample.
void decode_mp3(std::span<const std::uint8_t> file, ClipBuilder& clip);

}  // namespace stoker::daemon

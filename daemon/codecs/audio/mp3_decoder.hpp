#pragma once

#include <cstdint>
#include <span>

#include "daemon/codecs/audio/clip_builder.hpp"

namespace stoker::daemon {

/// Adds every frame of MPEG audio to the clip, also of several files that were joined. Throws BadSample.
void decode_mp3(std::span<const std::uint8_t> file, ClipBuilder& clip);

}  // namespace stoker::daemon

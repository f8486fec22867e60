#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/random.hpp"
#include "daemon/codecs/video/video_index.hpp"
#include "daemon/pipeline/side_inputs.hpp"

namespace stoker::daemon {

enum class ClipStart : std::uint8_t { random, center, uniform, first };

/// The options of decode_video that say which frames make a clip.
struct ClipOptions {
  std::int64_t frames = 1;
  std::int64_t stride = 1;
  std::optional<double> fps{};
  ClipStart start = ClipStart::random;
};

/// The frames of a video that make one clip.
struct ClipFrames {
  std::vector<std::int64_t> numbers;  ///< There is one for each frame of the clip.
  std::int64_t length = 0;            ///< How many are real. The others are padding.
};

ClipFrames choose_frames(const VideoIndex& video, const ClipOptions& options, common::Draws& draws);

/// Takes the clip that starts at one time, or a frame for each of a list of times. Throws BadSample.
ClipFrames frames_at(const VideoIndex& video, const ClipOptions& options, const SideInput& seconds);

}  // namespace stoker::daemon

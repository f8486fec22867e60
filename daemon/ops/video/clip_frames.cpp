#include "daemon/ops/video/clip_frames.hpp"

#include <algorithm>
#include <ranges>

#include "common/errors.hpp"
#include "daemon/changed_values.hpp"
#include "proto/text.hpp"

// The stream for a seed never changes, so neither may the choices that this file makes.

namespace stoker::daemon {
namespace {

/// Converts between a video's frames and seconds. Times in tables and containers are rounded, so a time that
/// is up to a quarter of a frame early counts as that frame's.
class Timeline {
 public:
  explicit Timeline(const VideoIndex& video)
      : video_(video), tolerance_(duration() / static_cast<double>(count()) / 4) {}

  [[nodiscard]] std::int64_t count() const { return video_.header.frames; }
  [[nodiscard]] double duration() const { return video_.seconds(video_.header.end); }
  [[nodiscard]] double time_of(std::int64_t frame) const { return video_.seconds(video_.frames[frame].time); }
  /// Returns whether the time comes before the end of the video by more than the tolerance.
  [[nodiscard]] bool is_before_end(double time) const { return time < duration() - tolerance_; }
  [[nodiscard]] bool contains(double time) const {
    return time >= -tolerance_ && time <= duration() + tolerance_;
  }

  /// Returns the frame that is shown at a time, or the last one after the end.
  [[nodiscard]] std::int64_t frame_at(double time) const {
    const std::int64_t shown =
        std::max<std::int64_t>(count_while([&](double own) { return own <= time; }) - 1, 0);
    if (shown + 1 == count()) return shown;
    const double next = time_of(shown + 1);
    return next - time <= std::min(tolerance_, (next - time_of(shown)) / 4) ? shown + 1 : shown;
  }

  /// Returns the number of frames whose times satisfy `holds`, which must be the first ones.
  template <class Holds>
  [[nodiscard]] std::int64_t count_while(const Holds& holds) const {
    return std::ranges::partition_point(
               video_.frames,
               [&](const VideoIndex::Frame& frame) { return holds(video_.seconds(frame.time)); }) -
           video_.frames.begin();
  }

 private:
  const VideoIndex& video_;
  double tolerance_;
};

double seconds_into_clip(const ClipOptions& options, std::int64_t frame) {
  return static_cast<double>(frame * options.stride) / options.fps.value();
}

ClipFrames frames_from(const Timeline& video, const ClipOptions& options, std::int64_t first) {
  ClipFrames clip;
  for (std::int64_t i = 0; i < options.frames; ++i) {
    const std::int64_t frame = first + i * options.stride;
    clip.numbers.push_back(std::min(frame, video.count() - 1));
    clip.length += frame < video.count() ? 1 : 0;
  }
  return clip;
}

ClipFrames frames_from_time(const Timeline& video, const ClipOptions& options, double start) {
  if (!options.fps) return frames_from(video, options, video.frame_at(start));
  ClipFrames clip;
  for (std::int64_t i = 0; i < options.frames; ++i) {
    const double time = start + seconds_into_clip(options, i);
    clip.numbers.push_back(video.frame_at(time));
    clip.length += i == 0 || video.is_before_end(time) ? 1 : 0;
  }
  return clip;
}

/// Spreads the frames evenly from the first to the last, and rounds halves up.
ClipFrames spread_frames(const Timeline& video, const ClipOptions& options) {
  if (video.count() <= options.frames) return frames_from(video, options, 0);
  const std::int64_t last = video.count() - 1;
  const std::int64_t gaps = options.frames - 1;
  if (gaps == 0) return frames_from(video, options, last / 2);
  ClipFrames clip{{}, options.frames};
  for (std::int64_t i = 0; i <= gaps; ++i) clip.numbers.push_back((2 * i * last + gaps) / (2 * gaps));
  return clip;
}

/// Returns the number of frames at which a whole clip can start. It is 1 if the video is too short.
std::int64_t count_starts(const Timeline& video, const ClipOptions& options) {
  const std::int64_t gaps = options.frames - 1;
  const auto leaves_room = [&](double start) {
    return video.is_before_end(start + seconds_into_clip(options, gaps));
  };
  return std::max<std::int64_t>(
      options.fps ? video.count_while(leaves_room) : video.count() - gaps * options.stride, 1);
}

}  // namespace

ClipFrames choose_frames(const VideoIndex& video, const ClipOptions& options, common::Draws& draws) {
  const Timeline timeline(video);
  if (options.start == ClipStart::uniform) return spread_frames(timeline, options);
  const std::int64_t starts = count_starts(timeline, options);
  std::int64_t first = 0;
  if (options.start == ClipStart::random) first = static_cast<std::int64_t>(draws.below(starts));
  if (options.start == ClipStart::center) first = (starts - 1) / 2;
  return options.fps ? frames_from_time(timeline, options, timeline.time_of(first))
                     : frames_from(timeline, options, first);
}

ClipFrames frames_at(const VideoIndex& video, const ClipOptions& options, const SideInput& seconds) {
  const Timeline timeline(video);
  const std::int64_t count = std::ssize(seconds.numbers);
  if (seconds.shape.rank() > 1 || count == 0 || count > options.frames) {
    throw common::BadSample(proto::concat("decode_video: at must be one time, or a list of up to ",
                                          options.frames, ", but it has the shape ",
                                          to_string(seconds.shape)));
  }
  for (const double time : seconds.numbers) {
    if (timeline.contains(time)) continue;
    throw common::BadSample(proto::concat("decode_video: at asks for the time ", number_text(time),
                                          ", but the video runs from 0 to ", number_text(timeline.duration()),
                                          " s"));
  }
  if (seconds.shape.rank() == 0) return frames_from_time(timeline, options, seconds.numbers[0]);
  if (options.fps || options.stride != 1)
    throw common::BadSample("decode_video: at has a time for each frame, so leave out stride and fps");
  ClipFrames clip{{}, count};
  for (std::int64_t i = 0; i < options.frames; ++i)
    clip.numbers.push_back(timeline.frame_at(seconds.numbers[std::min(i, count - 1)]));
  return clip;
}

}  // namespace stoker::daemon

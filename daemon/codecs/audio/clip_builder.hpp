#pragma once

#include <cstdint>
#include <vector>

#include "common/errors.hpp"
#include "daemon/codecs/audio/audio_decoder.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

/// Collects the frames of one audio file, whose number may be known only at its end.
class ClipBuilder {
 public:
  /// `storage` only grows, so that it can be reused from clip to clip.
  ClipBuilder(std::vector<float>& storage, std::int64_t max_values)
      : storage_(storage), max_values_(max_values) {}

  /// Must be called before each of the file's streams. Throws BadSample unless the stream has the same
  /// channels and rate as the first.
  void start_stream(std::int64_t channels, std::int64_t rate) {
    if (clip_.channels != 0 && (channels != clip_.channels || rate != clip_.rate)) {
      throw common::BadSample(proto::concat("the file changes from ", clip_.channels, " channels at ",
                                            clip_.rate, " Hz to ", channels, " at ", rate, " Hz after ",
                                            clip_.frames, " frames: split it, or convert it to one format"));
    }
    clip_.channels = channels;
    clip_.rate = rate;
  }

  /// Throws BadSample if that many more frames would take the clip over its limit.
  void check_limit(std::int64_t frames) const {
    if (frames >= 0 && frames <= max_values_ / clip_.channels - clip_.frames) return;
    throw common::BadSample(proto::concat("the file's frames of ", clip_.channels,
                                          " channels are over the limit of ", max_values_, " values"));
  }

  /// Returns where to write that many frames, which `commit` then adds to the clip.
  float* room(std::int64_t frames) {
    const auto end = static_cast<std::size_t>((clip_.frames + frames) * clip_.channels);
    if (storage_.size() < end) storage_.resize(end);
    clip_.values = storage_.data();
    return storage_.data() + clip_.frames * clip_.channels;
  }

  void commit(std::int64_t frames) {
    check_limit(frames);
    clip_.frames += frames;
  }

  void drop_last(std::int64_t frames) { clip_.frames -= frames; }

  [[nodiscard]] const Audio& clip() const { return clip_; }

 private:
  std::vector<float>& storage_;
  std::int64_t max_values_;
  Audio clip_;
};

}  // namespace stoker::daemon

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "daemon/codecs/ffmpeg/decoder.hpp"
#include "daemon/codecs/video/packet_reader.hpp"

namespace stoker::daemon {

/// Decodes chosen frames of one video, and as few others as it can. The packets that it decodes depend only
/// on the frames that are asked for. So an earlier call never decides whether a later one finds damage.
class FrameReader {
 public:
  /// Both arguments must outlive the reader.
  FrameReader(const ffmpeg::MediaFile& file, const VideoIndex& index) : file_(file), index_(index) {}

  /// Returns the frames of these numbers, which must be rising. Throws BadSample.
  std::vector<ffmpeg::Frame> read(std::span<const std::int64_t> numbers);

  /// Decodes every frame, and keeps none. Throws BadSample.
  void verify();

  /// Frees the decoder, which takes far more memory than the rest. The next read opens another.
  void close_decoder() { decoder_.reset(); }

 private:
  /// Wanted frames that are decoded together, since a seek between them would save nothing.
  struct Run {
    std::vector<VideoIndex::Frame> wanted{};
    std::int64_t keyframe = 0;
    std::int64_t last = 0;  ///< The last packet that any of them needs.
  };
  /// What came of decoding a run from one keyframe.
  struct Attempt {
    std::vector<ffmpeg::Frame> frames{};  ///< The wanted frames that came out, in order.
    bool has_started = false;             ///< Whether any frame came out.
    std::optional<std::int64_t> damaged_packet{};
    std::string error{};
  };

  [[nodiscard]] std::vector<Run> plan_runs(std::span<const std::int64_t> numbers) const;
  std::vector<ffmpeg::Frame> decode_run(const Run& run);
  /// A first attempt skips what it can, and gives up at any error that the decoder logs.
  Attempt attempt(const Run& run, std::int64_t start, bool is_first);
  void take_frames(const Run& run, std::int64_t start, std::vector<ffmpeg::Frame> frames,
                   Attempt& result) const;
  /// Returns whether decoding from `start` has all that the packet refers to.
  [[nodiscard]] bool is_decodable(std::int64_t packet, std::int64_t start) const {
    return index_.packets[packet].keyframe >= start;
  }
  [[nodiscard]] std::int64_t keyframe_before(std::int64_t packet) const;

  const ffmpeg::MediaFile& file_;
  const VideoIndex& index_;
  std::optional<PacketReader> packets_;
  std::optional<ffmpeg::Decoder> decoder_;
};

}  // namespace stoker::daemon

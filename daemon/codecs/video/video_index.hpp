#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "daemon/cache/store.hpp"
#include "daemon/codecs/image/exif.hpp"

namespace stoker::daemon {

/// The limit on the packets of one video, and so on its frames. At 30 frames a second that is 155 hours.
inline constexpr std::int64_t kMaxVideoPackets = std::int64_t{1} << 24;

/// Says which frames a video has, and where the decoding of each must start. A *packet* is the compressed
/// data of about one frame. Packets are numbered in the order in which they are decoded, and frames in the
/// order in which they are shown. An *open group* is a keyframe with the frames after it, some of which are
/// shown before it and refer to earlier frames.
struct VideoIndex {
  /// Raise this with any change to the layout, or to what a scan finds in any file.
  static constexpr std::uint64_t kVersion = 1;
  /// The `keyframe` of a packet that gives no usable frame. An error in such a packet does not matter.
  static constexpr std::int32_t kNoKeyframe = -1;

  struct Header {
    std::int64_t packets = 0;
    std::int64_t frames = 0;
    /// These two give the size of the first frame as it is stored.
    std::int64_t width = 0;
    std::int64_t height = 0;
    std::int64_t end = 0;  ///< The time at which the last frame ends.
    /// Times are counted from the first frame, in units of this fraction of a second.
    std::int32_t time_numerator = 1;
    std::int32_t time_denominator = 1;
    std::int32_t x264_build = 0;
    Orientation orientation{};
    /// Whether each packet is known to hold exactly its own frame, so that unwanted ones can be skipped.
    bool has_frame_per_packet = false;
    /// Whether the container changes the codec's parameters midway, so that decoding must begin at the first
    /// packet.
    bool changes_parameters = false;
    std::array<std::uint8_t, 7> unused{};
  };
  struct Packet {
    std::int64_t position = 0;   ///< Its offset in the file, or -1 if FFmpeg gives none.
    std::int64_t seek_time = 0;  ///< What to ask the demuxer for, to get to it.
    std::uint32_t checksum = 0;
    std::int32_t keyframe = 0;  ///< The last packet from which it can be decoded. A keyframe names itself.
  };
  struct Frame {
    std::int64_t time = 0;
    std::int32_t packet = 0;
    /// The checksum of its pixels. It is used only in a video without has_frame_per_packet.
    std::uint32_t checksum = 0;
  };

  Header header;
  std::vector<Packet> packets;
  std::vector<Frame> frames;  ///< There is at least one.

  [[nodiscard]] double seconds(std::int64_t time) const {
    return static_cast<double>(time) * header.time_numerator / header.time_denominator;
  }
  /// These two give the size of an upright frame.
  [[nodiscard]] std::int64_t width() const {
    return header.orientation.transpose ? header.height : header.width;
  }
  [[nodiscard]] std::int64_t height() const {
    return header.orientation.transpose ? header.width : header.height;
  }

  /// Returns nothing if the store has no intact index under that key.
  static std::optional<VideoIndex> load(Store& store, std::uint64_t key);
  /// Does nothing if the store is full, or cannot be written.
  void save(Store& store, std::uint64_t key) const;
};

}  // namespace stoker::daemon

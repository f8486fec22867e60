#include "daemon/codecs/video/video_scan.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/codecs/ffmpeg/decoder.hpp"
#include "proto/text.hpp"

// The stream for a seed never changes, so neither may the frames and times that this file finds in a video.

namespace stoker::daemon {
namespace {

/// In these codecs a packet holds one frame, unless the video is interlaced.
constexpr std::array<std::string_view, 7> kCodecsWithFramePerPacket{"h264",  "hevc",   "vp9", "av1",
                                                                    "mjpeg", "prores", "ffv1"};
/// A video whose times claim that no frame is reordered has this many packets decoded, to see if that is
/// true.
constexpr std::int64_t kPacketsToCheckOrder = 8;
/// Times are clamped to this, so that their differences cannot overflow.
constexpr std::int64_t kLatestTime = std::int64_t{1} << 60;

/// What the scan knows of a packet, besides what goes into the index.
struct ScannedPacket {
  std::int64_t pts = 0;
  std::int64_t dts = 0;
  std::int64_t duration = 0;
  bool is_keyframe = false;
  bool is_hidden = false;  ///< An edit list hides the frames that are there only for others to refer to.
  std::uint32_t frame_checksum = 0;  ///< It is set once the packet has been decoded.
};

std::int64_t clamp_time(std::int64_t time) {
  return time == AV_NOPTS_VALUE ? time : std::clamp(time, -kLatestTime, kLatestTime);
}

/// Converts a display matrix, which takes (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y), to the nearest turn
/// by right angles.
Orientation orientation_of(const std::uint8_t* bytes, std::size_t size) {
  std::array<std::int32_t, 9> m{};
  if (bytes == nullptr || size < sizeof(m)) return {};
  std::memcpy(m.data(), bytes, sizeof(m));
  if (std::llabs(m[0]) >= std::llabs(m[1])) return {.mirror_x = m[0] < 0, .mirror_y = m[4] < 0};
  return {.mirror_x = m[1] < 0, .mirror_y = m[3] < 0, .transpose = true};
}

Orientation orientation_of(const AVStream& stream, const AVFrame& frame) {
  const ffmpeg::Library& av = ffmpeg::library();
  if (const AVFrameSideData* own = av.av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX))
    return orientation_of(own->data, own->size);
  // Before FFmpeg 6.1, frames do not get the matrix of their stream.
  if (av.av_stream_get_side_data == nullptr) return {};
  std::size_t size = 0;
  const std::uint8_t* bytes = av.av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, &size);
  return orientation_of(bytes, size);
}

class VideoScanner {
 public:
  explicit VideoScanner(const ffmpeg::MediaFile& file) : file_(file) {}

  VideoIndex run() && {
    const bool times_may_give_order = list_packets();
    if (times_may_give_order) {
      order_by_times();
      header().has_frame_per_packet = first_frames_confirm_order();
    }
    if (!header().has_frame_per_packet) order_by_decoding();
    list_frames();
    find_keyframes();
    header().packets = std::ssize(index_.packets);
    header().frames = std::ssize(index_.frames);
    return std::move(index_);
  }

 private:
  VideoIndex::Header& header() { return index_.header; }

  /// Returns whether sorting the packets by time may give the frames, as far as that shows without decoding.
  bool list_packets() {
    ffmpeg::Demuxer demuxer(file_, AVMEDIA_TYPE_VIDEO);
    const ffmpeg::Container& container = demuxer.container();
    while (const AVPacket* packet = demuxer.read()) {
      if (std::ssize(scanned_) == kMaxVideoPackets)
        throw common::BadSample(
            proto::concat("the video has more than the limit of ", kMaxVideoPackets, " frames"));
      if (scanned_.empty()) header().x264_build = ffmpeg::find_x264_build(*packet);
      if (!scanned_.empty() &&
          ffmpeg::library().av_packet_get_side_data(packet, AV_PKT_DATA_NEW_EXTRADATA, nullptr) != nullptr)
        header().changes_parameters = true;
      scanned_.push_back({clamp_time(packet->pts), clamp_time(packet->dts),
                          std::clamp<std::int64_t>(packet->duration, 0, INT32_MAX),
                          (packet->flags & AV_PKT_FLAG_KEY) != 0,
                          (packet->flags & AV_PKT_FLAG_DISCARD) != 0});
      const bool by_pts = container.has_complete_header || packet->dts == AV_NOPTS_VALUE;
      index_.packets.push_back(
          {packet->pos, by_pts ? scanned_.back().pts : scanned_.back().dts, checksum_of(*packet, container)});
    }
    if (scanned_.empty()) throw common::BadSample("the video has no frames");
    const AVRational unit = demuxer.time_base();
    if (unit.num <= 0 || unit.den <= 0) throw common::BadSample("the video has no valid unit of time");
    header().time_numerator = unit.num;
    header().time_denominator = unit.den;
    // A frame that is shown before the first keyframe may refer to frames that were cut off.
    const auto has_usable_time = [&](const ScannedPacket& each) {
      return each.pts != AV_NOPTS_VALUE && (each.pts >= scanned_[0].pts || each.is_hidden);
    };
    return container.stores_display_times && scanned_[0].is_keyframe &&
           std::ranges::count(kCodecsWithFramePerPacket, demuxer.codec()) > 0 &&
           std::ranges::all_of(scanned_, has_usable_time);
  }

  void order_by_times() {
    shown_.resize(scanned_.size());
    std::iota(shown_.begin(), shown_.end(), 0);
    std::ranges::stable_sort(shown_, {}, [&](std::int64_t packet) { return scanned_[packet].pts; });
  }

  /// A file that was made from a bare stream may have its packets' times in the order of decoding.
  bool first_frames_confirm_order() {
    const auto have_one_time = [&](std::int64_t a, std::int64_t b) {
      return scanned_[a].pts == scanned_[b].pts;
    };
    if (std::ranges::adjacent_find(shown_, have_one_time) != shown_.end()) return false;
    const std::int64_t count =
        std::ranges::is_sorted(shown_) ? std::min(kPacketsToCheckOrder, std::ssize(scanned_)) : 1;
    const std::vector<std::int64_t> found = decode_packets(count);
    return !is_interlaced_ && std::ssize(found) == count && std::ranges::is_sorted(found);
  }

  void order_by_decoding() {
    shown_ = decode_packets(std::ssize(scanned_));
    std::vector<bool> seen(scanned_.size());
    for (const std::int64_t packet : shown_) {
      if (seen[packet]) refuse_damaged_packet(packet, scanned_.size(), "it holds more than one frame");
      seen[packet] = true;
    }
  }

  /// Decodes the first packets, and returns the packet of each frame that comes out.
  std::vector<std::int64_t> decode_packets(std::int64_t count) {
    ffmpeg::Demuxer demuxer(file_, AVMEDIA_TYPE_VIDEO);
    ffmpeg::Decoder decoder(demuxer);
    std::vector<std::int64_t> found;
    for (std::int64_t number = 0; number <= count; ++number) {
      AVPacket* packet = number < count ? demuxer.read() : nullptr;
      if (packet != nullptr) tag_packet(*packet, number);
      const ffmpeg::Decoded decoded = decoder.decode(packet);
      // A recording may start with packets that refer to frames from before it.
      if (decoded.failed && !found.empty()) refuse_damaged_packet(number, scanned_.size(), decoded.error);
      if (first_error_.empty()) first_error_ = decoded.error;
      for (const ffmpeg::Frame& frame : decoded.frames) {
        if (frame->pts < 0 || frame->pts >= count) continue;
        if (ffmpeg::is_damaged(*frame)) refuse_damaged_packet(frame->pts, scanned_.size(), kDamagedFrame);
        if (found.empty()) note_first_frame(demuxer.stream(), *frame);
        scanned_[frame->pts].frame_checksum = checksum_of(*frame);
        found.push_back(frame->pts);
      }
      if (packet == nullptr) break;
    }
    return found;
  }

  void note_first_frame(const AVStream& stream, const AVFrame& frame) {
    const ffmpeg::FrameMembers& members = ffmpeg::library().abi.frame;
    is_interlaced_ = (members.interlaced(frame) & members.interlaced_mask) != 0;
    header().width = frame.width;
    header().height = frame.height;
    header().orientation = orientation_of(stream, frame);
  }

  void list_frames() {
    std::vector<std::int64_t> visible = shown_;
    std::erase_if(visible, [&](std::int64_t packet) { return scanned_[packet].is_hidden; });
    if (visible.empty()) {
      throw common::BadSample(proto::concat("none of the video's frames can be decoded",
                                            first_error_.empty() ? "" : ": ", first_error_));
    }
    const std::vector<std::int64_t> times = times_of(visible);
    for (std::size_t frame = 0; frame < visible.size(); ++frame)
      index_.frames.push_back({times[frame] - times[0], static_cast<std::int32_t>(visible[frame]),
                               scanned_[visible[frame]].frame_checksum});
    const std::int64_t last = index_.frames.back().time;
    const std::int64_t mean_duration = last / std::max<std::int64_t>(std::ssize(visible) - 1, 1);
    header().end = last + std::max({mean_duration, scanned_[visible.back()].duration, std::int64_t{1}});
  }

  /// Returns a rising time for each frame. AVI stores only the times of decoding, and MPEG not even all
  /// those.
  [[nodiscard]] std::vector<std::int64_t> times_of(const std::vector<std::int64_t>& packets) const {
    std::vector<std::int64_t> times(packets.size());
    for (const auto member : {&ScannedPacket::pts, &ScannedPacket::dts}) {
      std::ranges::transform(packets, times.begin(),
                             [&](std::int64_t packet) { return scanned_[packet].*member; });
      std::ranges::sort(times);
      if (times[0] != AV_NOPTS_VALUE && std::ranges::adjacent_find(times) == times.end()) return times;
    }
    std::int64_t time = 0;
    for (std::size_t frame = 0; frame < packets.size(); ++frame)
      times[frame] = std::exchange(time, time + std::max<std::int64_t>(scanned_[packets[frame]].duration, 1));
    return times;
  }

  /// In an open group, the frames that follow a keyframe but are shown before it need the keyframe before.
  void find_keyframes() {
    constexpr std::int64_t kNotShown = -1;
    std::vector<std::int64_t> ranks(scanned_.size(), kNotShown);
    for (std::int64_t rank = 0; rank < std::ssize(shown_); ++rank) ranks[shown_[rank]] = rank;
    std::vector<std::int32_t> keyframes{0};
    for (std::int32_t number = 0; number < std::ssize(scanned_); ++number) {
      VideoIndex::Packet& packet = index_.packets[number];
      // Trimming a video at an open group leaves hidden frames whose references are gone.
      if (ranks[number] == kNotShown || (scanned_[number].is_hidden && ranks[number] < ranks[0])) {
        packet.keyframe = VideoIndex::kNoKeyframe;
        continue;
      }
      if (scanned_[number].is_keyframe && !header().changes_parameters) keyframes.push_back(number);
      const auto is_shown_earlier = [&](std::int32_t keyframe) { return ranks[keyframe] <= ranks[number]; };
      // The search is bounded, since a hostile file could make it quadratic.
      const auto oldest = keyframes.rbegin() + std::min<std::ptrdiff_t>(std::ssize(keyframes), 16);
      const auto found = std::find_if(keyframes.rbegin(), oldest, is_shown_earlier);
      packet.keyframe = found == oldest ? 0 : *found;
    }
  }

  const ffmpeg::MediaFile& file_;
  VideoIndex index_;
  std::vector<ScannedPacket> scanned_;
  std::vector<std::int64_t> shown_;  ///< The packets that give a frame, in the order of those frames.
  bool is_interlaced_ = false;
  std::string first_error_;
};

}  // namespace

VideoIndex scan_video(const ffmpeg::MediaFile& file) { return VideoScanner(file).run(); }

std::uint32_t checksum_of(const AVPacket& packet, const ffmpeg::Container& container) {
  const std::uint64_t of_data =
      hash({reinterpret_cast<const char*>(packet.data), static_cast<std::size_t>(packet.size)});
  // An edit list may play the same bytes twice.
  return static_cast<std::uint32_t>(common::derive(of_data, container.has_complete_header ? packet.pts : 0));
}

// The first plane is enough to show that a frame was predicted from the wrong ones.
std::uint32_t checksum_of(const AVFrame& frame) {
  const int row_bytes =
      ffmpeg::library().av_image_get_linesize(static_cast<AVPixelFormat>(frame.format), frame.width, 0);
  Hasher hasher;
  for (std::int64_t y = 0; row_bytes > 0 && y < frame.height; ++y)
    hasher.add({reinterpret_cast<const char*>(frame.data[0] + y * frame.linesize[0]),
                static_cast<std::size_t>(row_bytes)});
  return static_cast<std::uint32_t>(hasher.value());
}

void refuse_damaged_packet(std::int64_t packet, std::size_t packets, std::string_view why) {
  throw common::BadSample(
      proto::concat("the video is damaged at packet ", packet, " of ", packets, ": ", why));
}

}  // namespace stoker::daemon

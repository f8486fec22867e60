#pragma once

#include "daemon/codecs/ffmpeg/demuxer.hpp"
#include "daemon/codecs/video/video_index.hpp"

namespace stoker::daemon {

/// Reads all of a video's packets, and makes its index. Where the container's times cannot be trusted to give
/// the frames and their order, it also decodes the whole video. Throws BadSample.
VideoIndex scan_video(const ffmpeg::MediaFile& file);

/// Returns the value of VideoIndex::Packet::checksum.
std::uint32_t checksum_of(const AVPacket& packet, const ffmpeg::Container& container);

/// Returns the value of VideoIndex::Frame::checksum.
std::uint32_t checksum_of(const AVFrame& frame);

/// Makes the frame that comes of a packet carry the packet's number as its `pts`, even if the container has
/// marked it as one that is not shown.
inline void tag_packet(AVPacket& packet, std::int64_t number) {
  packet.pts = packet.dts = number;
  packet.flags &= ~AV_PKT_FLAG_DISCARD;
}

/// Throws BadSample: "the video is damaged at packet 5 of 90: <why>".
[[noreturn]] void refuse_damaged_packet(std::int64_t packet, std::size_t packets, std::string_view why);

/// What to say of a frame that is_damaged().
inline constexpr std::string_view kDamagedFrame = "a part of its frame cannot be decoded";

}  // namespace stoker::daemon

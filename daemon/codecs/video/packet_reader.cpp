#include "daemon/codecs/video/packet_reader.hpp"

#include "common/errors.hpp"
#include "daemon/codecs/video/video_scan.hpp"

namespace stoker::daemon {
namespace {

/// Reading over this many packets costs about as much as a seek.
constexpr std::int64_t kPacketsPerSeek = 8;

}  // namespace

PacketReader::PacketReader(const ffmpeg::MediaFile& file, const VideoIndex& index)
    : file_(file), index_(index) {
  rewind();
}

void PacketReader::rewind() {
  demuxer_ = std::make_unique<ffmpeg::Demuxer>(file_, AVMEDIA_TYPE_VIDEO);
  next_ = 0;
}

AVPacket& PacketReader::read(std::int64_t number) {
  if (number < next_ || number > next_ + kPacketsPerSeek) {
    // Each seek that lands too late is followed by one that starts further back.
    for (std::int64_t back = 0; back <= number && index_.packets[number].position >= 0; back = 4 * back + 1) {
      if (AVPacket* packet = find(number, number - back)) {
        next_ = number + 1;
        return *packet;
      }
    }
    rewind();
  }
  AVPacket* packet = nullptr;
  for (; next_ <= number; ++next_) packet = demuxer_->read_leniently();
  if (packet == nullptr || !is_packet(*packet, number))
    throw common::BadSample("the video has changed since its frames were listed");
  return *packet;
}

AVPacket* PacketReader::find(std::int64_t number, std::int64_t from) {
  const std::int64_t time = index_.packets[from].seek_time;
  if (time == AV_NOPTS_VALUE || !demuxer_->seek(time)) return nullptr;
  const std::int64_t position = index_.packets[number].position;
  while (AVPacket* packet = demuxer_->read_leniently()) {
    if (packet->pos > position) break;
    if (packet->pos == position && is_packet(*packet, number)) return packet;
  }
  return nullptr;
}

bool PacketReader::is_packet(const AVPacket& packet, std::int64_t number) const {
  return checksum_of(packet, demuxer_->container()) == index_.packets[number].checksum;
}

}  // namespace stoker::daemon

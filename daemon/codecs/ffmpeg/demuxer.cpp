#include "daemon/codecs/ffmpeg/demuxer.hpp"

#include <algorithm>
#include <cerrno>
#include <climits>
#include <system_error>
#include <utility>

#include "common/errors.hpp"
#include "common/ring/activity.hpp"
#include "daemon/codecs/ffmpeg/framing.hpp"
#include "daemon/codecs/signature.hpp"
#include "proto/text.hpp"

namespace stoker::daemon::ffmpeg {
namespace {

using common::BadSample;
using proto::concat;

constexpr std::array kContainers{
    Container{"mov,mp4,m4a,3gp,3g2,mj2", true, true, announced_mp4_size},
    Container{"matroska,webm", true, true},
    Container{"mpegts", false, true},
    Container{"flv", false, true},
    Container{"avi", false, false, announced_avi_size},
    Container{"mpeg"},
    Container{"asf"},
    Container{"ogg"},
    Container{"aac"},
};

constexpr int kBufferBytes = 32 << 10;

[[noreturn]] void refuse_as_damaged(std::string_view why) {
  throw BadSample(concat("the file is damaged or cut short: ", why));
}

/// Limits the size of FFmpeg's allocations while this object exists. FFmpeg trusts the number of packets that
/// a header gives, so a few damaged bytes could make it build an index of gigabytes. The limit applies to the
/// whole process, where the user's code may call FFmpeg too, so it is lifted after each call.
class AllocationLimit {
 public:
  explicit AllocationLimit(const MediaFile& file) {
    constexpr std::int64_t kLeast = 256 << 20;
    // A packet takes at least one byte of the file, and less than this in the index.
    constexpr std::int64_t kBytesPerPacket = 32;
    library().av_max_alloc(std::clamp(file.size * kBytesPerPacket, kLeast, kDefault));
  }
  AllocationLimit(const AllocationLimit&) = delete;
  AllocationLimit& operator=(const AllocationLimit&) = delete;
  ~AllocationLimit() { library().av_max_alloc(kDefault); }

 private:
  static constexpr std::int64_t kDefault = INT_MAX;
};

}  // namespace

Demuxer::Demuxer(const MediaFile& file, AVMediaType type)
    : file_(file), packet_(own(library().av_packet_alloc())) {
  open_input();
  choose_stream(type);
}

void Demuxer::open_input() {
  const Library& av = library();
  const ErrorLog log;
  const AllocationLimit limit(file_);
  auto* buffer = static_cast<std::uint8_t*>(av.av_malloc(kBufferBytes));
  if (buffer == nullptr) throw std::bad_alloc();
  input_ = own(av.avio_alloc_context(buffer, kBufferBytes, 0, this, read_bytes, nullptr, seek_bytes));

  const AVInputFormat* found = nullptr;
  const bool is_known = av.av_probe_input_buffer2(input_.get(), &found, "", nullptr, 0, 0) >= 0;
  check_reads();
  const auto* container =
      is_known ? std::ranges::find(kContainers, found->name, &Container::name) : kContainers.end();
  if (container == kContainers.end()) {
    throw BadSample(concat(
        "the file is ",
        is_known ? concat("of the format \"", found->name, "\"") : describe_unknown(file_.excerpt(0, 64)),
        ", not MP4, MOV, Matroska, WebM, AVI, MPEG, FLV, ASF or Ogg"));
  }
  container_ = container;

  AVFormatContext* format = own(av.avformat_alloc_context()).release();
  format->pb = input_.get();
  // No protocol has this name, so FFmpeg can open no file and no address.
  av.av_opt_set(format, "protocol_whitelist", "none", 0);
  int result = av.avformat_open_input(&format, "", found, nullptr);
  format_.reset(format);
  if (result >= 0 && !container_->has_complete_header) result = av.avformat_find_stream_info(format, nullptr);
  check_reads();
  if (result < 0) refuse_as_damaged(log.explain(result));
}

void Demuxer::check_size() const {
  const std::uint64_t announced =
      container_->announced_size == nullptr ? 0 : container_->announced_size(file_);
  if (std::cmp_greater(announced, file_.size))
    refuse_as_damaged(concat("it has ", file_.size, " of its ", announced, " bytes"));
}

void Demuxer::choose_stream(AVMediaType type) {
  const Library& av = library();
  const ErrorLog log;
  stream_index_ = av.av_find_best_stream(format_.get(), type, -1, -1, nullptr, 0);
  if (stream_index_ < 0 || (av.abi.stream.disposition(stream()) & AV_DISPOSITION_ATTACHED_PIC) != 0) {
    check_size();
    throw BadSample(type == AVMEDIA_TYPE_VIDEO ? "the file has no video track"
                                               : "the file has no sound track");
  }
  for (AVStream* other : std::span(format_->streams, format_->nb_streams)) {
    if (other != &stream()) av.abi.stream.discard(*other) = AVDISCARD_ALL;
  }
}

int Demuxer::read_packet() {
  const Library& av = library();
  // Each packet counts as progress, so that scanning a long video is not taken for a stall.
  common::Activity::heartbeat();
  const AllocationLimit limit(file_);
  int result = 0;
  do {
    av.av_packet_unref(packet_.get());
    result = av.av_read_frame(format_.get(), packet_.get());
    // To a decoder, an empty packet would mean the end of the stream.
  } while (result >= 0 && (packet_->stream_index != stream_index_ || packet_->size == 0));
  check_reads();
  return result;
}

AVPacket* Demuxer::read() {
  const ErrorLog log(format_.get());
  const int result = read_packet();
  if (!log.first().empty() || (result < 0 && result != AVERROR_EOF)) refuse_as_damaged(log.explain(result));
  if (result < 0) {
    check_size();
    return nullptr;
  }
  if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0)
    refuse_as_damaged(concat("a packet before byte ", offset_, " is incomplete"));
  return packet_.get();
}

AVPacket* Demuxer::read_leniently() {
  const ErrorLog log;
  return read_packet() < 0 ? nullptr : packet_.get();
}

bool Demuxer::seek(std::int64_t time) {
  const ErrorLog log;
  const AllocationLimit limit(file_);
  return library().av_seek_frame(format_.get(), stream_index_, time, AVSEEK_FLAG_BACKWARD) >= 0;
}

void Demuxer::check_reads() const {
  if (read_errno_ != 0)
    throw BadSample("cannot read the file: " + std::generic_category().message(read_errno_));
}

int Demuxer::read_bytes(void* self, std::uint8_t* out, int size) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  const std::ptrdiff_t count =
      demuxer.file_.read(demuxer.offset_, {reinterpret_cast<char*>(out), static_cast<std::size_t>(size)});
  if (count < 0) return AVERROR(demuxer.read_errno_ = errno);
  demuxer.offset_ += count;
  return count == 0 ? AVERROR_EOF : static_cast<int>(count);
}

std::int64_t Demuxer::seek_bytes(void* self, std::int64_t offset, int whence) {
  Demuxer& demuxer = *static_cast<Demuxer*>(self);
  if (whence == AVSEEK_SIZE) return demuxer.file_.size;
  if (whence != SEEK_SET || offset < 0) return AVERROR(EINVAL);
  demuxer.offset_ = std::min(offset, demuxer.file_.size);
  return offset;
}

}  // namespace stoker::daemon::ffmpeg

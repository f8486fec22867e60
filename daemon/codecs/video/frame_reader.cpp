#include "daemon/codecs/video/frame_reader.hpp"

#include <algorithm>
#include <iterator>

#include "daemon/codecs/video/video_scan.hpp"

namespace stoker::daemon {
namespace {

/// The decoders of these codecs report every part of a frame that they leave unwritten. Others, such as
/// HEVC's, may leave there what an earlier clip had put in that memory, so each clip gets a new one.
constexpr std::array<std::string_view, 3> kCodecsWithReusableDecoders{"h264", "av1", "vp9"};
/// A frame comes out within this many packets after its own, since a decoder holds back up to 16 frames.
constexpr std::int64_t kLongestDelay = 34;

}  // namespace

std::vector<ffmpeg::Frame> FrameReader::read(std::span<const std::int64_t> numbers) {
  if (packets_ && std::ranges::count(kCodecsWithReusableDecoders, packets_->demuxer().codec()) == 0)
    decoder_.reset();
  std::vector<ffmpeg::Frame> frames;
  try {
    for (const Run& run : plan_runs(numbers)) std::ranges::move(decode_run(run), std::back_inserter(frames));
  } catch (...) {
    decoder_.reset();
    packets_.reset();
    throw;
  }
  return frames;
}

void FrameReader::verify() {
  FrameReader own(file_, index_);
  const Attempt result = own.attempt({.last = index_.header.packets - 1}, keyframe_before(0), false);
  if (result.damaged_packet)
    refuse_damaged_packet(*result.damaged_packet, index_.packets.size(), result.error);
}

std::vector<FrameReader::Run> FrameReader::plan_runs(std::span<const std::int64_t> numbers) const {
  std::vector<Run> runs;
  for (const std::int64_t number : numbers) {
    const std::int64_t packet = index_.frames[number].packet;
    const std::int64_t keyframe = index_.packets[packet].keyframe;
    if (runs.empty() || keyframe > runs.back().last + 1) runs.push_back({{}, keyframe, packet});
    Run& run = runs.back();
    run.wanted.push_back(index_.frames[number]);
    run.keyframe = std::min(run.keyframe, keyframe);
    run.last = std::max(run.last, packet);
  }
  return runs;
}

// What a container calls a keyframe may need earlier frames after all, as with intra refresh or Xvid's
// placeholders. And with temporal layers, FFmpeg may skip a frame that a higher layer needs. So a failed
// attempt is followed by others that skip nothing, and start further and further back.
std::vector<ffmpeg::Frame> FrameReader::decode_run(const Run& run) {
  std::int64_t start = run.keyframe;
  for (bool is_first = true;; is_first = false) {
    Attempt result = attempt(run, start, is_first);
    if (!result.damaged_packet && result.frames.size() == run.wanted.size()) return std::move(result.frames);
    const std::int64_t earlier = std::min(start, keyframe_before(start - (run.keyframe - start)));
    if (!is_first && (earlier == start || (result.damaged_packet && result.has_started))) {
      if (result.damaged_packet)
        refuse_damaged_packet(*result.damaged_packet, index_.packets.size(), result.error);
      refuse_damaged_packet(run.wanted[result.frames.size()].packet, index_.packets.size(),
                            "its frame does not come at the time that the file gives");
    }
    start = earlier;
    decoder_.reset();
  }
}

FrameReader::Attempt FrameReader::attempt(const Run& run, std::int64_t start, bool is_first) {
  if (!packets_ || index_.header.changes_parameters) {
    decoder_.reset();
    packets_.emplace(file_, index_);
  }
  if (decoder_) {
    decoder_->reset();
  } else {
    decoder_.emplace(packets_->demuxer(), index_.header.x264_build);
  }
  const bool has_frame_per_packet = index_.header.has_frame_per_packet;
  // In any other video, the second field of an interlaced frame may be in the next packet.
  const std::int64_t last = run.last + (has_frame_per_packet ? 0 : 1);
  // After the last packet, the decoder is asked for the frames that it holds back, which spares it the
  // packets that would push them out. Just after an open group's keyframe, FFmpeg may drop those frames
  // instead. So later attempts go on until they have come.
  std::int64_t end = std::min(last + 1 + (is_first ? 0 : kLongestDelay), std::ssize(index_.packets));
  std::vector<std::int64_t> sorted(run.wanted.size());
  std::ranges::transform(run.wanted, sorted.begin(), &VideoIndex::Frame::packet);
  std::ranges::sort(sorted);

  Attempt result;
  for (std::int64_t number = start; number <= end && !result.damaged_packet; ++number) {
    AVPacket* packet = number < end ? &packets_->read(number) : nullptr;
    if (packet != nullptr) {
      tag_packet(*packet, number);
      decoder_->skip_unreferenced(is_first && has_frame_per_packet &&
                                  !std::ranges::binary_search(sorted, number));
    }
    ffmpeg::Decoded decoded = decoder_->decode(packet);
    take_frames(run, start, std::move(decoded.frames), result);
    const std::int64_t blamed = std::min(number, end - 1);
    if ((decoded.failed || (is_first && !decoded.error.empty())) && blamed <= last &&
        is_decodable(blamed, start)) {
      result.damaged_packet = blamed;
      result.error = std::move(decoded.error);
    }
    if (number >= last && result.frames.size() == run.wanted.size()) end = std::min(end, number + 1);
  }
  return result;
}

void FrameReader::take_frames(const Run& run, std::int64_t start, std::vector<ffmpeg::Frame> frames,
                              Attempt& result) const {
  for (ffmpeg::Frame& frame : frames) {
    const std::int64_t packet = frame->pts;
    if (packet < start || packet > run.last || !is_decodable(packet, start)) continue;
    result.has_started = true;
    if (ffmpeg::is_damaged(*frame)) {
      result.damaged_packet = packet;
      result.error = kDamagedFrame;
    } else if (result.frames.size() < run.wanted.size()) {
      const VideoIndex::Frame& next = run.wanted[result.frames.size()];
      if (next.packet == packet &&
          (index_.header.has_frame_per_packet || checksum_of(*frame) == next.checksum))
        result.frames.push_back(std::move(frame));
    }
  }
}

std::int64_t FrameReader::keyframe_before(std::int64_t packet) const {
  const std::int64_t first = index_.packets[index_.frames[0].packet].keyframe;
  while (--packet > first) {
    if (index_.packets[packet].keyframe == packet) return packet;
  }
  return first;
}

}  // namespace stoker::daemon

#include "daemon/sources/streams/window_writer.hpp"

#include <algorithm>

#include "common/huge_pages.hpp"
#include "common/permutation.hpp"

namespace stoker::daemon {

LaneGroup LaneGroup::of(std::uint64_t lane, std::uint64_t all_lanes, std::uint64_t all_shards) {
  const std::uint64_t position = lane * all_shards / all_lanes;
  if (all_shards >= all_lanes) return {lane, 1, position, (lane + 1) * all_shards / all_lanes - position};
  const auto first_lane_at = [&](std::uint64_t each) {
    return (each * all_lanes + all_shards - 1) / all_shards;
  };
  return {first_lane_at(position), first_lane_at(position + 1) - first_lane_at(position), position, 1};
}

void WindowWriter::run() {
  const ReadShard read_shard = shards_.format.make_reader(*this);
  for (WindowStart start = share_.start; start.round == 0 || shards_.settings.repeat;) {
    const std::uint64_t position = share_.group.first_position + start.shard;
    const common::Permutation order(shards_.paths.size(), common::derive(share_.ordering.key, start.round));
    begin_window(start, share_.ordering.shuffle ? order(position) : position);
    if (const std::optional<std::string> damage = read_shard(shards_.paths[file()], start); damage && deal())
      keep({StreamSample::Kind::bad, stream_id(file(), kLargestOffset), {}, {}, *damage});
    start = start.shard + 1 < share_.group.shards ? WindowStart{start.round, start.shard + 1}
                                                  : WindowStart{start.round + 1};
    end_window(start);
  }
}

bool WindowWriter::begin_sample(std::uint64_t offset, std::uint64_t row) {
  if (offset >= end_offset_) {
    const WindowStart next{window_.start.round, window_.start.shard, offset, row};
    const std::uint64_t own_file = file();
    end_window(next);
    begin_window(next, own_file);
  }
  return deal();
}

void WindowWriter::keep(const StreamSample& sample) {
  window_.lanes[lane_].push_back({sample.id, window_.records.size()});
  append_record(sample, window_.records);
}

Download::Options WindowWriter::download_options() const {
  const auto largest_range = std::clamp<std::uint64_t>(full_window_bytes() / 4, 256U << 10U, 2U << 20U);
  return {.timeout = shards_.timeout,
          .first_range = largest_range / 2,
          .largest_range = largest_range,
          .ranges_ahead = share_.ranges_ahead,
          .on_wait = [this](const std::string& /*note*/) { hooks_.on_server_wait(); }};
}

std::uint64_t WindowWriter::full_window_bytes() const {
  return std::max<std::uint64_t>(shards_.settings.buffer / 2 / shards_.settings.lanes * share_.group.lanes,
                                 1);
}

void WindowWriter::begin_window(const WindowStart& start, std::uint64_t file) {
  const std::uint64_t full = full_window_bytes();
  // The very first windows are small, so that the first batch does not wait for the whole buffer.
  const bool is_early = start.round == 0 && start.shard == 0;
  const std::uint64_t bytes = is_early ? std::clamp(start.offset, (full + 15) / 16, full) : full;
  end_offset_ = start.offset + std::min(bytes, kLargestOffset);
  key_ = share_.ordering.key;
  for (const std::uint64_t value : {start.round, file, start.offset}) key_ = common::derive(key_, value);
  // Each window starts at another lane, so that small windows do not favour the first.
  dealt_ = share_.ordering.shuffle || start != WindowStart() ? key_ % share_.group.lanes : 0;
  window_.start = start;
  window_.file = file;
  window_.lanes.assign(share_.group.lanes, {});
  window_.records.clear();
  // Memory that is only reserved costs nothing, but growing would hold two copies for a while.
  constexpr std::uint64_t kMostReserved = std::uint64_t{1} << 30U;
  const std::uint64_t own = std::min(full / share_.group.lanes * share_.own_lanes, kMostReserved);
  window_.records.reserve(own + own / 4);
  common::prefer_huge_pages(window_.records.data(), own);
  window_.unread_part.clear();
  window_.left_out.clear();
}

void WindowWriter::end_window(const WindowStart& next) {
  window_.next = next;
  for (std::size_t lane = 0; share_.ordering.shuffle && lane < window_.lanes.size(); ++lane) {
    std::vector<Window::Entry>& entries = window_.lanes[lane];
    common::Draws draws(common::derive(key_, lane));
    for (std::size_t left = entries.size(); left > 1; --left)
      std::swap(entries[left - 1], entries[draws.below(left)]);
  }
  hooks_.hand_over(window_);
}

bool WindowWriter::deal() {
  lane_ = dealt_++ % share_.group.lanes;
  return lane_ - share_.first_own_lane < share_.own_lanes;
}

}  // namespace stoker::daemon

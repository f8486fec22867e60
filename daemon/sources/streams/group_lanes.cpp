#include "daemon/sources/streams/group_lanes.hpp"

#include <algorithm>

#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

GroupLanes::GroupLanes(const StreamedShards& shards, WindowReader::Options options,
                       std::span<const LaneCursor> cursors)
    : shards_(&shards),
      shuffle_(options.ordering.shuffle),
      weight_(static_cast<double>(options.group.shards * options.own_lanes) /
              static_cast<double>(options.group.lanes)) {
  for (const LaneCursor& words : cursors) {
    if (words[0] != proto::kEndedLaneWord && words[1] >= options.group.shards)
      throw proto::BadSpec("the saved state is damaged: a lane is at a shard that it does not have");
    lanes_.push_back({options.first_own_lane + lanes_.size(),
                      {words[0], words[1], words[2]},
                      {words[3], words[4]},
                      words[5]});
  }
  options.start = position_ = std::ranges::min(lanes_, {}, &Lane::window).window;
  reader_ = std::make_unique<WindowReader>(shards, options);
}

StreamSample GroupLanes::next(const IsInBatch& is_in_batch, std::vector<common::TensorView>& fields) {
  if (!has_window_) enter_window();
  // The lanes take turns. Without a shuffle, that gives the order of the file.
  Lane* chosen = nullptr;
  std::uint64_t chosen_position = 0;
  std::pair<bool, std::uint64_t> chosen_turn;
  for (Lane& lane : lanes_) {
    const std::vector<Window::Entry>& entries = window_.lanes[lane.number];
    const std::uint64_t taken = lane.progress.taken;
    if (lane.window != position_ || taken >= entries.size()) continue;
    std::pair turn(false, shuffle_ ? taken : static_cast<std::uint64_t>(entries[taken].id));
    if (chosen != nullptr && turn >= chosen_turn) continue;
    const auto id_at = [&](std::uint64_t position) { return entries[position].id; };
    const std::optional<std::uint64_t> position = lane.progress.find_new(entries.size(), id_at, is_in_batch);
    // A lane that could only repeat one of the batch's samples comes last.
    turn.first = !position;
    if (chosen != nullptr && turn >= chosen_turn) continue;
    chosen = &lane;
    chosen_position = position.value_or(taken);
    chosen_turn = turn;
  }
  if (chosen == nullptr) {
    leave_window();
    return {};
  }
  chosen->progress.take(chosen_position);
  std::string_view record(window_.records.data(), window_.records.size());
  record.remove_prefix(window_.lanes[chosen->number][chosen_position].record);
  return take_record(record, fields);
}

void GroupLanes::enter_window() {
  reader_->replace_with_next(window_);
  has_window_ = true;
  for (Lane& lane : lanes_) {
    if (lane.window != position_) continue;
    std::uint64_t checksum = 0;
    for (const Window::Entry& entry : window_.lanes[lane.number])
      checksum = common::derive(checksum, entry.id);
    checksum = (checksum >> 32U) | 1U;
    if (lane.checksum != 0 && lane.checksum != checksum) refuse_changed_shard();
    lane.checksum = checksum;
  }
}

void GroupLanes::leave_window() {
  for (Lane& lane : lanes_) {
    if (lane.window == position_) lane = {lane.number, window_.next};
    if (lane.window < window_.next) refuse_changed_shard();
  }
  position_ = window_.next;
  has_window_ = false;
}

void GroupLanes::refuse_changed_shard() const {
  throw proto::BadSpec(
      proto::concat(proto::without_secrets(shards_->paths[window_.file]), " has other samples after byte ",
                    position_.offset,
                    " than when the stream was last there, so it cannot go on without losing or "
                    "repeating some. Has the file changed, or what missing=\"drop\" leaves out?"));
}

void GroupLanes::append_cursors(std::vector<LaneCursor>& cursors) const {
  for (const auto& [number, window, progress, checksum] : lanes_)
    cursors.push_back({window.round, window.shard, window.offset, progress.taken, progress.ahead, checksum});
}

}  // namespace stoker::daemon

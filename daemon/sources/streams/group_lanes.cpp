#include "daemon/sources/streams/group_lanes.hpp"

#include <algorithm>

#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// A window's shard and its row share one word of a cursor. The shard has this many bits of it.
constexpr unsigned kShardBits = 64 - kOffsetBits;

}  // namespace

GroupLanes::GroupLanes(const StreamedShards& shards, GroupShare share, std::span<const LaneCursor> cursors)
    : shards_(&shards),
      shuffle_(share.ordering.shuffle),
      first_rank_lane_(share.group.first_lane + share.first_own_lane - share.ordering.first_lane),
      weight_(static_cast<double>(share.group.shards * share.own_lanes) /
              static_cast<double>(share.group.lanes)) {
  for (const LaneCursor& words : cursors) {
    const WindowStart start{words[0], words[1] % (1U << kShardBits), words[2], words[1] >> kShardBits};
    const bool has_ended = words[0] == proto::kEndedLaneWord && !shards.settings.repeat;
    if (!has_ended && start.shard >= share.group.shards)
      throw proto::BadSpec("the saved state is damaged: a lane is at a shard that it does not have");
    lanes_.push_back({share.first_own_lane + lanes_.size(), start, {words[3], words[4]}, words[5]});
  }
  share.start = position_ = std::ranges::min(lanes_, {}, &Lane::window).window;
  reader_ = std::make_unique<WindowReader>(shards, share);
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
  // The thread starts on the next window once a sixteenth of this one has been given. By then, nearly all the
  // other groups have their first windows.
  if (++given_ > lanes_.size() * window_.lanes[chosen->number].size() / 16) reader_->read_ahead();
  std::string_view record(window_.records.data(), window_.records.size());
  record.remove_prefix(window_.lanes[chosen->number][chosen_position].record);
  StreamSample sample = take_record(record, fields);
  sample.lane = static_cast<std::uint32_t>(first_rank_lane_ + (chosen - lanes_.data()));
  return sample;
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
  throw proto::BadSpec(proto::concat(
      proto::without_secrets(shards_->paths[window_.file]), " has other samples after ",
      position_.row > 0 ? "row " : "byte ", position_.row > 0 ? position_.row : position_.offset,
      " than when the stream was last there, so it cannot go on without losing or "
      "repeating some. Has the file changed, or what missing=\"drop\" leaves out?"));
}

void GroupLanes::append_cursors(std::vector<LaneCursor>& cursors) const {
  for (const auto& [number, window, progress, checksum] : lanes_)
    cursors.push_back({window.round, window.row << kShardBits | window.shard, window.offset, progress.taken,
                       progress.ahead, checksum});
}

}  // namespace stoker::daemon

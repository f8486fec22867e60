#include "daemon/sources/streams/shard_stream.hpp"

#include <algorithm>

#include "daemon/cache/hash.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/streams/group_lanes.hpp"
#include "proto/address.hpp"
#include "proto/text.hpp"

// The stream for a seed never changes, so neither may the order in which this file takes from the lanes.

namespace stoker::daemon {
namespace {

/// A rank finishes a round in all its lanes before it begins the next in any, so no sample comes more often
/// than another. To end a round together, lanes are chosen in proportion to their shards.
///
/// A lane's cursor is that of GroupLanes, and then the number of samples that its rank has taken.
class ShardStream final : public StreamSource {
 public:
  explicit ShardStream(StreamedShards shards) : shards_(std::move(shards)) {
    info_ = {.fields = shards_.format.fields,
             .classes = shards_.format.classes,
             .fingerprint = fingerprint(),
             .origin = origin_of(shards_.paths),
             .stream = proto::StreamShape{shards_.settings.lanes, GroupLanes::kCursorWords + 1,
                                          shards_.settings.repeat}};
    examples_ = std::move(shards_.format.examples);
  }
  ShardStream(const ShardStream&) = delete;
  ShardStream& operator=(const ShardStream&) = delete;
  ~ShardStream() override { stop_groups(); }

  void start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors) override {
    stop_groups();
    ordering_ = ordering;
    taken_ = largest_row_count(cursors, GroupLanes::kCursorWords, 0);
    const std::uint64_t end = ordering.first_lane + cursors.size();
    std::vector<GroupShare> all;
    for (std::uint64_t lane = ordering.first_lane; lane < end; lane += all.back().own_lanes) {
      const auto group = LaneGroup::of(lane, shards_.settings.lanes, shards_.paths.size());
      all.push_back({group,
                     lane - group.first_lane,
                     std::min(end, group.first_lane + group.lanes) - lane,
                     ordering,
                     {},
                     1});
    }
    // About this many requests at once hide a distant server's delay.
    constexpr std::size_t kRequests = 32;
    std::span<const LaneCursor> rest(cursors);
    for (GroupShare& share : all) {
      share.ranges_ahead = std::clamp<std::size_t>(kRequests / all.size(), 1, kRequests / 2);
      groups_.emplace_back(shards_, share, rest.first(share.own_lanes));
      rest = rest.subspan(share.own_lanes);
    }
    latest_start_ = std::ranges::max_element(groups_, {}, &GroupLanes::round)->round();
    find_active_groups();
  }

  StreamSample next(const IsInBatch& is_in_batch) override {
    if (round_ > 0 && !shards_.settings.repeat) return {StreamSample::Kind::end};
    GroupLanes& group = choose_group();
    const StreamSample sample = group.next(is_in_batch, fields_);
    if (sample.kind != StreamSample::Kind::none) ++taken_;
    if (!group.window().unread_part.empty()) unread_part_.give(group.window().unread_part);
    if (!group.window().left_out.empty()) left_out_.give(group.window().left_out);
    if (group.round() != round_) find_active_groups();
    return sample;
  }

  [[nodiscard]] std::vector<LaneCursor> cursors() const override {
    std::vector<LaneCursor> all;
    for (const GroupLanes& group : groups_) group.append_cursors(all);
    for (LaneCursor& words : all) words.push_back(taken_);
    return all;
  }

  [[nodiscard]] std::uint64_t round() const override { return std::max(round_, latest_start_); }
  [[nodiscard]] std::uint64_t files() const override { return shards_.paths.size(); }

  [[nodiscard]] std::string locate(std::int64_t id) const override {
    const std::string path = proto::without_secrets(shards_.paths.at(file_of(id)));
    return offset_of(id) == kLargestOffset ? "the rest of " + path
                                           : proto::concat(path, shards_.format.offset_label, offset_of(id));
  }

 private:
  /// The folders are left out, so that a state can be resumed on a copy of the files.
  [[nodiscard]] std::uint64_t fingerprint() const {
    Hasher names;
    for (const std::string& path : shards_.paths) {
      const std::string shown = proto::without_secrets(path);
      names.add(shown.substr(shown.rfind('/') + 1) + '/');
    }
    return common::derive(common::derive(names.value(), shards_.format.identity), shards_.settings.buffer);
  }

  void stop_groups() {
    // All the threads are told first, so that they end together.
    for (GroupLanes& group : groups_) group.stop();
    groups_.clear();
  }

  void find_active_groups() {
    round_ = std::ranges::min_element(groups_, {}, &GroupLanes::round)->round();
    active_.clear();
    weight_sums_.clear();
    for (GroupLanes& group : groups_) {
      if (group.round() != round_) continue;
      weight_sums_.push_back((active_.empty() ? 0 : weight_sums_.back()) + group.weight());
      active_.push_back(&group);
    }
  }

  GroupLanes& choose_group() {
    if (!ordering_.shuffle) return *active_[taken_ % active_.size()];
    common::Draws draws(common::derive(common::derive(~ordering_.key, ordering_.first_lane), taken_));
    const auto found =
        std::upper_bound(weight_sums_.begin(), weight_sums_.end() - 1, draws.uniform() * weight_sums_.back());
    return *active_[found - weight_sums_.begin()];
  }

  StreamedShards shards_;
  LaneOrdering ordering_;
  std::vector<GroupLanes> groups_;
  std::uint64_t taken_ = 0;
  std::uint64_t latest_start_ = 0;  ///< The latest round in which start() found a lane.
  std::uint64_t round_ = 0;
  std::vector<GroupLanes*> active_;  ///< The groups that are in that round.
  std::vector<double> weight_sums_;  ///< For each of those, its weight plus the weights of the earlier ones.
  std::vector<common::TensorView> fields_;
  SampleWarning unread_part_;
  SampleWarning left_out_;
};

}  // namespace

std::unique_ptr<StreamSource> make_shard_stream(StreamedShards shards) {
  return std::make_unique<ShardStream>(std::move(shards));
}

}  // namespace stoker::daemon

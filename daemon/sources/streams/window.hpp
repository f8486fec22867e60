#pragma once

// The stream for a seed never changes, so neither may the dealing of shards, the windows or their order.

#include <compare>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/sources/streams/stream_source.hpp"

namespace stoker::daemon {

/// Lanes that read the same shards. Each round puts the shards in a new order, and a group reads those at
/// some neighbouring positions. It is one lane, unless there are fewer shards than lanes. It then has one
/// shard, whose samples are dealt to its lanes in turn.
struct LaneGroup {
  /// Returns the group that has the lane.
  static LaneGroup of(std::uint64_t lane, std::uint64_t all_lanes, std::uint64_t all_shards);

  std::uint64_t first_lane;
  std::uint64_t lanes;
  std::uint64_t first_position;
  std::uint64_t shards;
};

/// Says where a window starts. Windows sort in the order in which their group reads them.
struct WindowStart {
  std::uint64_t round = 0;
  std::uint64_t shard = 0;   ///< It counts the group's shards of that round.
  std::uint64_t offset = 0;  ///< In a table, it is the size of the earlier rows once they are decoded.
  std::uint64_t row = 0;     ///< The number of earlier rows or lines, in a format that counts those.

  auto operator<=>(const WindowStart&) const = default;
};

/// The samples that start within a range of one shard. They are shuffled among themselves.
struct Window {
  struct Entry {
    std::int64_t id;
    std::size_t record;  ///< The offset of its record.
  };

  WindowStart start;
  WindowStart next;
  std::uint64_t file = 0;  ///< The shard's position in the list of paths.
  /// For each of the group's lanes, its samples in the order in which it gives them. It is empty for a lane
  /// of another rank.
  std::vector<std::vector<Entry>> lanes;
  std::vector<char> records;
  std::string unread_part;  ///< A warning of the first part that is not among the stream's fields.
  std::string left_out;     ///< A warning of the first entry that belongs to no sample.
};

/// What one rank reads of a group.
struct GroupShare {
  LaneGroup group;
  std::uint64_t first_own_lane;  ///< This and the next say which of the group's lanes belong to this rank.
  std::uint64_t own_lanes;
  LaneOrdering ordering;
  WindowStart start;
  std::size_t ranges_ahead;  ///< How many requests it may have under way.
};

class WindowWriter;

/// Passes a shard's samples from `start` on to a WindowWriter. If damage ends that early, it returns what is
/// wrong and where. It throws for any other fault.
using ReadShard =
    std::function<std::optional<std::string>(const std::string& path, const WindowStart& start)>;

/// What a stream needs of a format, once that has looked at the first shard.
struct StreamedFormat {
  std::string identity;  ///< It names the format, and whatever else decides where windows start.
  std::vector<proto::Field> fields{};
  std::vector<std::string> classes{};
  std::vector<StreamSource::Example> examples{};
  std::string_view offset_label;  ///< What comes between a path and an id's offset, such as " at byte ".
  /// Is called by each of the stream's threads, for a function of its own.
  std::function<ReadShard(WindowWriter& writer)> make_reader{};
};

/// What all the threads of a stream of shards share. They change none of it.
struct StreamedShards {
  StreamedFormat format;
  std::vector<std::string> paths;
  StreamSettings settings;
  common::Seconds timeout;
};

}  // namespace stoker::daemon

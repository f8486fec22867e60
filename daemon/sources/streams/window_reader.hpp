#pragma once

// The stream for a seed never changes, so neither may the dealing of shards, the windows or their order.

#include <atomic>
#include <compare>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "daemon/sources/streams/first_samples.hpp"
#include "daemon/sources/streams/stream_source.hpp"

namespace stoker::daemon {

/// What all the threads of a stream of shards share. They change none of it.
struct StreamedShards {
  const ShardFormat& format;
  proto::Arguments arguments;
  std::vector<std::string> paths;
  StreamSettings settings;
  common::Seconds timeout;
  bool skips_bad_samples;
  std::unique_ptr<Locator> locator;
  std::unique_ptr<FirstSamples> first_samples;
};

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
  std::uint64_t shard = 0;  ///< It counts the group's shards of that round.
  std::uint64_t offset = 0;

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

/// A thread that reads a group's windows, one ahead of the one that is in use.
class WindowReader {
 public:
  struct Options {
    LaneGroup group;
    std::uint64_t first_own_lane;  ///< This and the next say which of the group's lanes belong to this rank.
    std::uint64_t own_lanes;
    LaneOrdering ordering;
    WindowStart start;
    std::size_t ranges_ahead;  ///< How many requests it may have under way.
  };

  /// `shards` must outlive the reader.
  WindowReader(const StreamedShards& shards, const Options& options);
  WindowReader(const WindowReader&) = delete;
  WindowReader& operator=(const WindowReader&) = delete;
  ~WindowReader();

  /// Waits for the next window, and puts it in place of `window`, whose memory is used again. Throws what
  /// ended the reading, if that was not damage to a shard.
  void replace_with_next(Window& window);
  /// Asks the thread to end, without waiting for that.
  void stop();

 private:
  class Scan;

  void run(const StreamedShards& shards, const Options& options);
  /// Is called by the thread. It waits until the window has been taken, and leaves an old one in its place.
  void hand_over(Window& window);

  common::Seconds timeout_;
  std::atomic<std::uint64_t> reads_ = 0;  ///< It counts the reads that have ended.
  std::atomic<std::uint64_t> waits_ = 0;  ///< It counts the brief waits for a server.
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;  ///< It guards the next two members, and `stopping_` changes under it.
  Window* ready_ = nullptr;
  std::exception_ptr failure_;
  std::condition_variable changed_;
  std::thread thread_;
};

}  // namespace stoker::daemon

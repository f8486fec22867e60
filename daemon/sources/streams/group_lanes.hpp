#pragma once

#include <memory>
#include <span>
#include <vector>

#include "daemon/sources/streams/lane_progress.hpp"
#include "daemon/sources/streams/window_reader.hpp"

namespace stoker::daemon {

/// The lanes that one rank has of a LaneGroup. They share one window. After a change of world size their
/// cursors may lie in different windows, and a lane then waits until the others have caught up.
class GroupLanes {
 public:
  /// A cursor has the start of the lane's window, its progress there, and a checksum of its samples there.
  static constexpr std::uint32_t kCursorWords = 6;

  /// Starts to read from the cursors, of which there is one for each own lane. `share.start` is ignored.
  GroupLanes(const StreamedShards& shards, GroupShare share, std::span<const LaneCursor> cursors);

  [[nodiscard]] std::uint64_t round() const { return position_.round; }
  /// Returns its expected number of samples in a round, counted in shards.
  [[nodiscard]] double weight() const { return weight_; }
  [[nodiscard]] const Window& window() const { return window_; }

  /// Returns the next sample, or none at the end of a window. The result points into `fields`.
  StreamSample next(const IsInBatch& is_in_batch, std::vector<common::TensorView>& fields);
  void append_cursors(std::vector<LaneCursor>& cursors) const;
  /// Asks its thread to end, without waiting for that.
  void stop() { reader_->stop(); }

 private:
  struct Lane {
    std::size_t number;  ///< It counts the group's lanes.
    WindowStart window;
    LaneProgress progress{};
    std::uint64_t checksum = 0;  ///< It is 0 until the window has been read.
  };

  void enter_window();
  void leave_window();
  [[noreturn]] void refuse_changed_shard() const;

  const StreamedShards* shards_;
  bool shuffle_;
  std::uint64_t first_rank_lane_;  ///< The number that its first own lane has among those of the rank.
  double weight_;
  std::vector<Lane> lanes_;
  WindowStart position_;  ///< The earliest of the lanes' windows.
  bool has_window_ = false;
  std::uint64_t given_ = 0;
  Window window_;
  std::unique_ptr<WindowReader> reader_;
};

}  // namespace stoker::daemon

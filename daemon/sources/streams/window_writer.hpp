#pragma once

#include "daemon/remote/download.hpp"
#include "daemon/sources/streams/window.hpp"

namespace stoker::daemon {

/// Cuts a group's shards into windows, deals their samples to its lanes, and shuffles them.
class WindowWriter {
 public:
  /// Each of these may throw, to end the reading.
  struct Hooks {
    /// Takes a full window, and leaves an old one in its place.
    std::function<void(Window& window)> hand_over;
    std::function<void()> on_bytes;        ///< A format calls this whenever it has read something.
    std::function<void()> on_server_wait;  ///< It calls this often while a request is under way.
    std::function<void()> on_idle;         ///< It calls this often while it waits for anything else.
  };

  WindowWriter(const StreamedShards& shards, const GroupShare& share, Hooks hooks)
      : shards_(shards), share_(share), hooks_(std::move(hooks)) {}

  /// Reads all the rounds.
  void run();

  /// Announces the next sample, whose `offset` and `row` are as in WindowStart. Returns whether it belongs to
  /// this rank, which may then keep() it.
  bool begin_sample(std::uint64_t offset, std::uint64_t row);
  void keep(const StreamSample& sample);

  [[nodiscard]] std::uint64_t file() const { return window_.file; }
  /// A format may set the window's warnings.
  Window& window() { return window_; }
  [[nodiscard]] const Hooks& hooks() const { return hooks_; }
  [[nodiscard]] Download::Options download_options() const;

 private:
  /// Returns the size of the group's windows. The buffer has room for the one in use and for the next.
  [[nodiscard]] std::uint64_t full_window_bytes() const;
  void begin_window(const WindowStart& start, std::uint64_t file);
  void end_window(const WindowStart& next);
  /// Moves on to the next lane, and returns whether that is this rank's.
  bool deal();

  const StreamedShards& shards_;
  GroupShare share_;
  Hooks hooks_;

  Window window_;
  std::uint64_t end_offset_ = 0;  ///< A sample that starts here or later belongs to the next window.
  std::uint64_t key_ = 0;
  std::uint64_t dealt_ = 0;
  std::uint64_t lane_ = 0;
};

}  // namespace stoker::daemon

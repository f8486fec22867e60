#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "daemon/sources/streams/window.hpp"

namespace stoker::daemon {

/// A thread that reads a group's windows, one ahead of the one that is in use.
class WindowReader {
 public:
  /// `shards` must outlive the reader.
  WindowReader(const StreamedShards& shards, const GroupShare& share);
  WindowReader(const WindowReader&) = delete;
  WindowReader& operator=(const WindowReader&) = delete;
  ~WindowReader();

  /// Waits for the next window, and puts it in place of `window`, whose memory is used again. Throws what
  /// ended the reading, if that was not damage to a shard.
  void replace_with_next(Window& window);
  /// Lets the thread go on past its first window. Until this call, or the second of replace_with_next(), the
  /// thread waits, so that it does not take the CPU from the first windows of the other groups.
  void read_ahead();
  /// Asks the thread to end, without waiting for that.
  void stop();

 private:
  void run(const StreamedShards& shards, const GroupShare& share);
  /// Is called by the thread. It waits until the window has been taken, and leaves an old one in its place.
  void hand_over(Window& window);

  common::Seconds timeout_;
  bool has_given_window_ = false;
  std::atomic<std::uint64_t> reads_ = 0;  ///< It counts the reads that have ended.
  std::atomic<std::uint64_t> waits_ = 0;  ///< It counts the brief waits for a server.
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;  ///< It guards the next three members, and `stopping_` changes under it.
  Window* ready_ = nullptr;
  std::exception_ptr failure_;
  bool reads_ahead_ = false;
  std::condition_variable changed_;
  std::thread thread_;
};

}  // namespace stoker::daemon

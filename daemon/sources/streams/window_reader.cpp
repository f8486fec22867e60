#include "daemon/sources/streams/window_reader.hpp"

#include <algorithm>

#include "common/processes.hpp"
#include "common/ring/activity.hpp"
#include "daemon/sources/streams/window_writer.hpp"

namespace stoker::daemon {
namespace {

/// Is thrown in a reader's thread to end it.
struct ReaderStopped {};

}  // namespace

WindowReader::WindowReader(const StreamedShards& shards, const GroupShare& share)
    : timeout_(shards.timeout), thread_([this, &shards, share] { run(shards, share); }) {}

WindowReader::~WindowReader() {
  stop();
  thread_.join();
}

void WindowReader::stop() {
  const std::scoped_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void WindowReader::run(const StreamedShards& shards, const GroupShare& share) {
  common::become_background_thread("stoker-lane");
  const auto check_stop = [this] {
    if (stopping_) throw ReaderStopped();
  };
  const auto count = [&](std::atomic<std::uint64_t>& counter) {
    counter.fetch_add(1, std::memory_order_relaxed);
    check_stop();
  };
  try {
    WindowWriter(shards, share,
                 {.hand_over = [this](Window& window) { hand_over(window); },
                  .on_bytes = [&] { count(reads_); },
                  .on_server_wait = [&] { count(waits_); },
                  .on_idle = check_stop})
        .run();
  } catch (...) {
    const std::scoped_lock lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

void WindowReader::hand_over(Window& window) {
  std::unique_lock lock(mutex_);
  ready_ = &window;
  changed_.notify_all();
  changed_.wait(lock, [this] { return (ready_ == nullptr && reads_ahead_) || stopping_; });
  ready_ = nullptr;
  if (stopping_) throw ReaderStopped();
}

void WindowReader::read_ahead() {
  // Only the calling thread changes the flag.
  if (reads_ahead_) return;
  const std::scoped_lock lock(mutex_);
  reads_ahead_ = true;
  changed_.notify_all();
}

void WindowReader::replace_with_next(Window& window) {
  if (std::exchange(has_given_window_, true)) read_ahead();
  std::unique_lock lock(mutex_);
  std::uint64_t reads = reads_;
  std::uint64_t waits = waits_;
  auto last_heartbeat = common::Clock::now();
  const common::Seconds interval = std::min(common::Seconds(0.1), timeout_ / 4);
  while (!changed_.wait_for(lock, interval, [this] { return ready_ != nullptr || failure_; })) {
    // A request has a deadline of its own. While it waits, the heartbeats are rare enough for the supervisor
    // to warn of that, and frequent enough that it does not kill the reader.
    const bool waits_for_server = common::Clock::now() - last_heartbeat >= timeout_ / 3 && waits_ != waits;
    if (reads_ == reads && !waits_for_server) continue;
    common::Activity::heartbeat();
    reads = reads_;
    waits = waits_;
    last_heartbeat = common::Clock::now();
  }
  if (ready_ == nullptr) std::rethrow_exception(failure_);
  std::swap(window, *std::exchange(ready_, nullptr));
  changed_.notify_all();
}

}  // namespace stoker::daemon

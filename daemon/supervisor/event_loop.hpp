#pragma once

#include <functional>
#include <memory>
#include <span>

#include "common/clock.hpp"

namespace stoker::daemon {

/// The supervisor's event loop. It wraps Asio, so that only one file includes Asio's slow headers.
class EventLoop {
 public:
  using Handler = std::function<void()>;

  /// Waits for events on a descriptor that it does not own. No handler is called after the Watch is
  /// destroyed.
  class Watch {
   public:
    Watch(EventLoop& loop, int fd);
    Watch(const Watch&) = delete;
    Watch& operator=(const Watch&) = delete;
    ~Watch();

    /// Each of these methods calls its handler only once.
    void when_readable(Handler handler);
    void when_writable(Handler handler);

   private:
    struct State;
    std::shared_ptr<State> state_;
  };

  EventLoop();
  ~EventLoop();

  void after(common::Seconds delay, Handler handler);
  /// Calls the handler each time that one of these signals arrives.
  void on_signals(std::span<const int> signals, std::function<void(int)> handler);
  /// Runs one handler. If none is ready, it waits for an event first.
  void run_one();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stoker::daemon

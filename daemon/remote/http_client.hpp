#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/clock.hpp"
#include "daemon/remote/target.hpp"

namespace stoker::daemon {

/// Which state of an object a server has.
struct Version {
  std::uint64_t size = 0;
  std::string tag;

  bool operator==(const Version&) const = default;
};

/// How a request ended.
struct Outcome {
  /// Throws RemoteError if it failed.
  void check() const {
    if (!error.empty()) throw RemoteError(error);
  }

  std::string error;
  Version version;
  bool ranged = false;  ///< Whether the server kept to the range.
  std::string body;     ///< Of a request that has no `take`.
};

/// A GET, with all of its redirects and retries.
struct Get {
  const Target* target;  ///< It must outlive the request, and so must `expected`.
  std::uint64_t begin = 0;
  std::optional<std::uint64_t> end{};  ///< Without one, it asks for a small document, whole.
  const Version* expected = nullptr;   ///< A reply of another version is an error.
  /// Gets each byte once, in order: a retry goes on where the last attempt stopped. It needs `expected`.
  std::function<void(std::string_view bytes)> take{};
  std::function<void(Outcome& outcome)> done{};
};

class Transfer;

/// What the transfers of one client have in common.
struct HttpSession {
  void* multi = nullptr;
  common::Seconds timeout{};
  common::Seconds now{};  ///< Observed time, so that a suspended job sees no stall.
  std::string ca_file;
  std::string ca_folder;
  bool answered = false;                         ///< Whether the server is known to exist.
  std::map<std::string, std::string> shortcuts;  ///< Where the redirects from a URL have led.
};

/// Runs many requests at once, on the thread that calls step(). It must not live through a fork.
class HttpClient {
 public:
  /// A request fails once it has made no progress for `timeout`; much sooner if the server has never
  /// `answered`, since a mistyped host is then the likely cause. Throws RemoteError.
  HttpClient(common::Seconds timeout, bool answered);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  /// Drops the requests that are left, and leaves no thread or socket.
  ~HttpClient();

  /// Requests start in the order in which they were added.
  void add(Get get) { waiting_.push_back(std::move(get)); }
  [[nodiscard]] std::size_t unfinished() const { return waiting_.size() + running_.size(); }
  /// Waits for a moment at most, and calls the requests' functions. Throws what those throw.
  void step();
  /// Ends the wait in step(). Any thread may call it.
  void wake() const;
  /// ", retrying: the server answers 503" while a request is being retried, and else empty.
  [[nodiscard]] std::string trouble() const;

 private:
  HttpSession session_;
  common::ObservedTime clock_{common::Seconds(0.25)};
  std::deque<Get> waiting_;
  std::list<std::unique_ptr<Transfer>> running_;
};

}  // namespace stoker::daemon

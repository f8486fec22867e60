#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "common/clock.hpp"
#include "daemon/remote/target.hpp"

namespace stoker::daemon {

/// Identifies the version of an object that a server has.
struct Version {
  std::uint64_t size = 0;
  std::string tag;

  bool operator==(const Version&) const = default;
};

/// The result of a request.
struct Outcome {
  /// Throws RemoteError if the request failed.
  void check() const {
    if (!error.empty()) throw RemoteError(error);
  }

  std::string error;
  Version version;
  bool ranged = false;      ///< Whether the server honoured the requested range.
  bool beyond_end = false;  ///< Whether the request failed because the object ends before the range starts.
  std::string body;         ///< The body, if the request has no `take` function.
  std::string next_page;    ///< The URL that the reply links to as its next page, if it does.
};

/// A GET request, including all of its redirects and retries.
struct Get {
  const Target* target;  ///< The target must outlive the request, and so must `expected`.
  std::uint64_t begin = 0;
  /// If there is no end, the request is for the whole of a small document.
  std::optional<std::uint64_t> end{};
  /// Only bytes of this version are delivered. A reply with another tag may come from another replica, so the
  /// request is repeated a number of times before it fails.
  const Version* expected = nullptr;
  /// Receives each byte once, in order, because a retry continues where the last attempt stopped. Without
  /// `expected`, the bytes may then be of several versions, so the caller must check them.
  std::function<void(std::string_view bytes)> take{};
  std::function<void(Outcome& outcome)> done{};
};

class Transfer;
struct HttpSession;

/// Runs many requests at once, on the thread that calls step(). A client must be destroyed before the process
/// forks.
class HttpClient {
 public:
  /// A request fails once it has made no progress for `timeout`. It fails much sooner if the server has never
  /// `answered`, since a mistyped host is then the likely cause. Throws RemoteError.
  HttpClient(common::Seconds timeout, bool answered);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  /// Cancels the unfinished requests, and leaves no thread, socket or child process.
  ~HttpClient();

  /// Requests start in the order in which they were added.
  void add(Get get) { waiting_.push_back(std::move(get)); }
  [[nodiscard]] std::size_t unfinished() const { return waiting_.size() + running_.size(); }
  /// Waits briefly for the network, and calls the requests' functions. Throws what those throw.
  void step();
  /// Ends the wait in step(). Any thread may call it.
  void wake() const;
  /// Returns text such as ", retrying: the server answers 503" while a request is being retried or
  /// has to wait, and otherwise an empty string.
  [[nodiscard]] std::string retry_note() const;

 private:
  std::unique_ptr<HttpSession> session_;
  common::ObservedTime clock_{common::Seconds(0.25)};
  std::deque<Get> waiting_;
  std::list<std::unique_ptr<Transfer>> running_;
};

}  // namespace stoker::daemon

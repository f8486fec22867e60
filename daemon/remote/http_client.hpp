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
  bool ranged = false;  ///< Whether the server honoured the requested range.
  std::string body;     ///< The body, if the request has no `take` function.
};

/// A GET request, including all of its redirects and retries.
struct Get {
  const Target* target;  ///< The target must outlive the request, and so must `expected`.
  std::uint64_t begin = 0;
  /// If there is no end, the request is for the whole of a small document.
  std::optional<std::uint64_t> end{};
  const Version* expected = nullptr;  ///< A reply of another version is an error.
  /// Receives each byte once, in order, because a retry continues where the last attempt stopped. It requires
  /// `expected` to be set.
  std::function<void(std::string_view bytes)> take{};
  std::function<void(Outcome& outcome)> done{};
};

class Transfer;

/// The state that the transfers of one client share.
struct HttpSession {
  void* multi = nullptr;
  common::Seconds timeout{};
  common::Seconds now{};  ///< This counts observed time, so that suspending a job is not taken for a stall.
  std::string ca_file;
  std::string ca_folder;
  bool answered = false;                              ///< Whether the server is known to exist.
  std::map<std::string, std::string> redirect_cache;  ///< The final URL of each URL that was redirected.
};

/// Runs many requests at once, on the thread that calls step(). A client must be destroyed before the process
/// forks.
class HttpClient {
 public:
  /// A request fails once it has made no progress for `timeout`. It fails much sooner if the server has never
  /// `answered`, since a mistyped host is then the likely cause. Throws RemoteError.
  HttpClient(common::Seconds timeout, bool answered);
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  /// Cancels the unfinished requests, and leaves no thread or socket.
  ~HttpClient();

  /// Requests start in the order in which they were added.
  void add(Get get) { waiting_.push_back(std::move(get)); }
  [[nodiscard]] std::size_t unfinished() const { return waiting_.size() + running_.size(); }
  /// Waits briefly for the network, and calls the requests' functions. Throws what those throw.
  void step();
  /// Ends the wait in step(). Any thread may call it.
  void wake() const;
  /// Returns text such as ", retrying: the server answers 503" while a request is being retried, and
  /// otherwise an empty string.
  [[nodiscard]] std::string retry_note() const;

 private:
  HttpSession session_;
  common::ObservedTime clock_{common::Seconds(0.25)};
  std::deque<Get> waiting_;
  std::list<std::unique_ptr<Transfer>> running_;
};

}  // namespace stoker::daemon

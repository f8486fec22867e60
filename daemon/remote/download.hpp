#pragma once

#include <functional>
#include <list>
#include <optional>
#include <span>
#include <string>

#include "daemon/remote/http/http_client.hpp"

namespace stoker::daemon {

/// Reads one object after another from front to back, with nothing known of them in advance and nothing kept.
/// It has ranges requested ahead of the reader, and needs no thread for that.
class Download {
 public:
  struct Options {
    common::Seconds timeout{};
    bool answered = true;           ///< As for HttpClient.
    std::uint64_t first_range = 0;  ///< How much of an object's start is likely to be read.
    std::uint64_t largest_range = std::uint64_t{1} << 20U;
    std::size_t ranges_ahead = 1;
    /// Is called often while a call waits, with HttpClient::retry_note(). It may throw.
    std::function<void(const std::string& retry_note)> on_wait{};
  };

  explicit Download(Options options) : options_(std::move(options)) {}

  /// Starts on an object, at its first byte. It fetches little of the start if the caller will seek away from
  /// there. This method and read() throw RemoteError.
  void open(Target target, bool will_seek);
  /// Fills `out`, and returns the number of bytes, which is less only at the object's end.
  std::size_t read(std::span<char> out);
  void seek(std::uint64_t offset);

 private:
  struct Range {
    std::uint64_t end = 0;
    std::string bytes{};       ///< What has arrived and has not been discarded.
    std::size_t consumed = 0;  ///< How much of that has been read.
  };

  void request_ahead();
  void wait();

  Options options_;
  Target target_;
  Version version_;
  bool ranged_ = false;
  std::uint64_t position_ = 0;
  std::uint64_t range_size_ = 0;  ///< It grows with each request, so that a short read fetches little.
  std::list<Range> ranges_;       ///< They follow on from `position_` with no gap.
  std::string spare_;  ///< The memory of the last range that was read, for the next that is requested.
  std::optional<HttpClient> client_;
};

}  // namespace stoker::daemon

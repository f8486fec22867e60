#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/remote/prefetcher.hpp"
#include "daemon/remote/sequential_reader.hpp"

namespace stoker::daemon {

/// The bytes of a list of files on servers. The template opens them, and sweeps through them if it has no
/// index. After end_opening() it holds no thread or socket, and each forked worker makes its own.
class Objects {
 public:
  /// Asks for each one's version. `origin` names them in the cache directory, which is not given those that
  /// start as `unkept` says. The reporter must last until end_opening(). Throws RemoteError.
  Objects(const std::vector<std::string>& addresses, std::string origin,
          bool (*unkept)(std::string_view start), Reporter& reporter);

  [[nodiscard]] const Object& operator[](std::size_t object) const { return objects_[object]; }
  void end_opening() { sweep_.reset(); }

  /// Fills `out`, which must end within the object. Throws RemoteError, also if the object has changed.
  void read(std::size_t object, std::uint64_t offset, std::span<char> out);
  /// Notes bytes that some worker will read once.
  void read_ahead(std::size_t object, std::uint64_t offset, std::uint64_t size);
  /// Requests all that was noted.
  void start_reading_ahead();

 private:
  /// The first page, from the prefetch buffer or the store. The bytes last until the next call.
  std::optional<std::string_view> find(const PageRun& run);
  void fetch(const PageRun& run, std::uint64_t offset, std::span<char> out);

  std::vector<Object> objects_;
  std::string origin_;
  common::Seconds timeout_;
  PrefetchBuffer prefetched_;
  PageStore store_;
  std::optional<SequentialReader> sweep_;

  std::vector<Page> noted_;
  PrefetchBuffer::Round round_ = 0;  ///< Of what is noted.
  PrefetchBuffer::Round late_ = 0;
  std::string buffer_ = std::string(kPageBytes, '\0');
  Page last_page_;  ///< The next small sample often lies in it too.
  std::string_view last_bytes_;
  std::optional<HttpClient> client_;
  std::optional<Prefetcher> prefetcher_;
};

}  // namespace stoker::daemon

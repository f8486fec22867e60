#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/remote/prefetcher.hpp"
#include "daemon/remote/sequential_reader.hpp"

namespace stoker::daemon {

/// Reads a list of files on servers. The template opens them, and scans them from front to back if it has no
/// index. After end_opening() there is no thread or socket, and each forked worker makes its own.
class ObjectReader {
 public:
  /// Requests the version of each object. `origin` names the dataset in the cache directory. While opening,
  /// an object is not cached if `skip_cache` returns true for its first bytes. The reporter must stay valid
  /// until end_opening(). Throws RemoteError.
  ObjectReader(const std::vector<std::string>& addresses, std::string origin,
               bool (*skip_cache)(std::string_view start), Reporter& reporter);

  [[nodiscard]] const Object& operator[](std::size_t object) const { return objects_[object]; }
  /// Prepares for reading the objects from front to back, until the next end_opening().
  void begin_scan(Reporter& reporter);
  void end_opening();

  /// Fills `out`, which must end within the object. Throws RemoteError, also if the object has changed.
  void read(std::size_t object, std::uint64_t offset, std::span<char> out);
  /// Notes a range that some worker will read once.
  void read_ahead(std::size_t object, std::uint64_t offset, std::uint64_t size);
  /// Requests all ranges that read_ahead() has noted.
  void start_reading_ahead();

 private:
  /// Returns the run's first page if the prefetch buffer or the store has it. The bytes stay valid until the
  /// next call.
  std::optional<std::string_view> find(const PageRun& run);
  void fetch(const PageRun& run, std::uint64_t offset, std::span<char> out);

  std::vector<Object> objects_;
  std::string origin_;
  bool (*skip_cache_)(std::string_view start);
  common::Seconds timeout_;
  PrefetchBuffer prefetched_;
  PageStore store_;
  std::optional<SequentialReader> sequential_;

  std::vector<Page> noted_;
  PrefetchBuffer::Round round_ = 0;  ///< The round that will fetch the noted pages.
  PrefetchBuffer::Round late_ = 0;
  std::string buffer_ = std::string(kPageBytes, '\0');
  Page last_page_;  ///< The last page is remembered, because the next small sample often lies in it too.
  std::string_view last_bytes_;
  std::optional<HttpClient> client_;
  std::optional<Prefetcher> prefetcher_;
};

}  // namespace stoker::daemon

#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/remote/pages/prefetcher.hpp"
#include "daemon/remote/pages/sequential_reader.hpp"

namespace stoker::daemon {

/// What an index says of a file.
struct IndexedContents {
  std::uint64_t size = 0;
  std::uint64_t hash = 0;
};

struct ObjectAddress {
  std::string address;
  std::optional<IndexedContents> indexed{};
};

/// Requests each object's size, version and first bytes, unless an index describes it. The list's first
/// object is always requested. Throws RemoteError.
std::vector<Object> look_up_objects(const std::vector<ObjectAddress>& addresses, Reporter& reporter);

/// Reads a list of files on servers. The template opens them, and scans them from front to back if it has no
/// index. After end_opening() there is no thread or socket, and each forked worker makes its own.
class ObjectReader {
 public:
  /// The reporter must stay valid until end_opening().
  ObjectReader(std::vector<Object> objects, Store::Options store, Reporter& reporter);

  [[nodiscard]] const Object& operator[](std::size_t object) const { return objects_[object]; }
  [[nodiscard]] const Store::Options& store_options() const { return store_options_; }
  /// Makes room in the cache directory for these objects' pages, if those of other objects are in the way.
  void reclaim_store() const { PageStore::reclaim(store_options_, objects_); }
  /// Prepares for reading the objects from front to back, until the next end_opening(). Meanwhile an object
  /// is not cached if `skip_cache` returns true for its first bytes.
  void begin_scan(bool (*skip_cache)(std::string_view start), Reporter& reporter);
  void end_opening();

  /// Fills `out`, which must end within the object. Throws RemoteError, also if the object has changed.
  void read(std::size_t object, std::uint64_t offset, std::span<char> out);
  /// Works like read(), but always asks the server, and replaces what was kept of those bytes.
  void read_afresh(std::size_t object, std::uint64_t offset, std::span<char> out);
  /// Fills `out` and returns true if that takes no new request. It waits for bytes that are in flight.
  /// It does not count as the read that read_ahead() has announced.
  bool peek(std::size_t object, std::uint64_t offset, std::span<char> out);
  /// Notes a range that some worker will read once.
  void read_ahead(std::size_t object, std::uint64_t offset, std::uint64_t size);
  /// Requests all ranges that read_ahead() has noted.
  void start_reading_ahead();
  /// Returns whether a part of the range has been noted by some worker, and has not arrived.
  [[nodiscard]] bool is_in_flight(std::size_t object, std::uint64_t offset, std::uint64_t size) const;
  /// Counts the read that read_ahead() has announced as done, for a caller that has the bytes already.
  void release(std::size_t object, std::uint64_t offset, std::uint64_t size);

 private:
  /// Returns the run's first page if the prefetch buffer or the store has it. The bytes stay valid until the
  /// next call.
  std::optional<std::string_view> find(const PageRun& run);
  /// Copies the run's first pages for as long as find() has them, and returns the rest of the run.
  PageRun copy_kept(PageRun run, std::uint64_t offset, std::span<char> out);
  void fetch(const PageRun& run, std::uint64_t offset, std::span<char> out);

  std::vector<Object> objects_;
  Store::Options store_options_;
  Reporter* reporter_;  ///< It is null once the opening has ended.
  common::Seconds timeout_;
  PrefetchBuffer prefetched_;
  PageStore store_;
  std::optional<SequentialReader> sequential_;

  std::vector<Page> noted_;
  PrefetchBuffer::FetchId fetch_id_ = 0;  ///< It stands for the requests for the noted pages.
  PrefetchBuffer::FetchId late_ = 0;      ///< The last requests that were waited for in vain.
  std::string buffer_ = std::string(kPageBytes, '\0');
  Page last_page_;  ///< The last page is remembered, because the next small sample often lies in it too.
  std::string_view last_bytes_;
  std::optional<HttpClient> client_;
  std::optional<Prefetcher> prefetcher_;
};

}  // namespace stoker::daemon

#pragma once

#include <optional>
#include <vector>

#include "daemon/cache/store.hpp"
#include "daemon/remote/pages/pages.hpp"

namespace stoker::daemon {

/// Keeps pages in the cache directory. A page is found by its object's identity, so lists of objects can
/// share a store. A full store evicts nothing. Each thread of each process needs its own PageStore.
class PageStore {
 public:
  /// Returns the store for shards, which is that of all the shards in the folder of this one.
  static Store::Options for_shards_beside(const Object& shard);
  /// Returns the store for an index file.
  static Store::Options for_index(const Object& index);

  /// Throws BadSpec.
  explicit PageStore(const Store::Options& options) : store_(options), marks_(options) {}

  /// Removes the store if it has no room for these objects, holds mostly others, and is not in use.
  static void reclaim(const Store::Options& options, std::span<const Object> objects);

  /// If the whole run seems to be stored, asks the kernel to start reading it and returns true.
  bool read_ahead(const PageRun& run);
  /// Returns the run's first page, whose bytes stay valid until the next call. It reads the following pages
  /// too, for later calls, so it may return nothing if one of those is missing.
  std::optional<std::string_view> load(const PageRun& run);
  /// Neighbouring pages are buffered until flush() at the latest, because one large write costs far less than
  /// many small ones.
  void save(const Page& page, std::string_view bytes);
  void flush();

 private:
  Store store_;
  /// Marks which pages are stored. The marks are in the same file but apart from the pages, so that checking
  /// them does not wait for the disk.
  Store marks_;
  std::vector<std::uint8_t> mark_rows_;
  PageRun hinted_;
  PageRun loaded_;
  std::vector<std::uint8_t> loaded_rows_;
  std::vector<std::uint8_t> unwritten_;  ///< The buffered pages, which all belong to one entry.
  Page first_unwritten_;                 ///< The first of the buffered pages.
};

}  // namespace stoker::daemon

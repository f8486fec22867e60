#pragma once

#include <optional>
#include <vector>

#include "daemon/cache/store.hpp"
#include "daemon/remote/pages.hpp"

namespace stoker::daemon {

/// Keeps a dataset's pages in the cache directory. A full store evicts nothing. Each thread of each process
/// needs its own PageStore.
class PageStore {
 public:
  /// Drops the pages that were kept for `origin` if they belong to other objects. Throws BadSpec.
  PageStore(const std::string& origin, std::span<const Object> objects);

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

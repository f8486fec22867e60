#pragma once

#include <optional>
#include <vector>

#include "daemon/cache/store.hpp"
#include "daemon/remote/pages.hpp"

namespace stoker::daemon {

/// The pages that the cache directory has of a dataset. When it is full it keeps what it has.
/// Each thread of each process needs its own.
class PageStore {
 public:
  /// What was kept for `origin` is dropped if it was of other objects. Throws BadSpec.
  PageStore(const std::string& origin, std::span<const Object> objects);

  /// If all of the run seems to be here, has the disk start on it, and returns true.
  bool read_ahead(const PageRun& run);
  /// The run's first page, whose bytes last until the next call. The others are read with it, for the calls
  /// to come, so it may give nothing if one of those is missing.
  std::optional<std::string_view> load(const PageRun& run);
  /// Neighbours are gathered until flush() at the latest, since one large write costs the kernel far less.
  void save(const Page& page, std::string_view bytes);
  void flush();

 private:
  Store store_;
  /// The same file. Which pages it has is marked apart from them, so that to ask waits for no disk.
  Store marks_;
  std::vector<std::uint8_t> mark_rows_;
  PageRun hinted_;
  PageRun loaded_;
  std::vector<std::uint8_t> loaded_rows_;
  std::vector<std::uint8_t> unwritten_;  ///< Rows of one entry,
  Page first_unwritten_;                 ///< from this one on.
};

}  // namespace stoker::daemon

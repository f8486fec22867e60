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

  /// A quick guess at whether load() would give the page.
  bool holds(const Page& page);
  /// The bytes last until the next call.
  std::optional<std::string_view> load(const Page& page);
  /// Neighbours are gathered until flush() at the latest, since one large write costs the kernel far less.
  void save(const Page& page, std::string_view bytes);
  void flush();

 private:
  Store store_;
  std::vector<std::uint8_t> row_;
  std::vector<std::uint8_t> unwritten_;  ///< Rows of one entry,
  Page first_unwritten_;                 ///< from this one on.
};

}  // namespace stoker::daemon

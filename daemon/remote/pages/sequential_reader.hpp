#pragma once

#include <map>

#include "daemon/remote/pages/page_store.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// Reads objects from front to back, as a scan does. It keeps large requests running ahead of the reader,
/// also into the next objects, and needs no thread for that.
class SequentialReader {
 public:
  /// The fetched pages of an object are saved in the store if `keep` returns true for it.
  SequentialReader(std::span<const Object> objects, PageStore store, std::function<bool(const Object&)> keep,
                   Reporter& reporter);

  /// Fills `out`. A read far behind the last one works too, but is slow. Throws RemoteError.
  void read(const Object& object, std::uint64_t offset, std::span<char> out);

 private:
  std::string_view bytes_of(const Page& page);
  void request_ahead(const Page& page);

  std::span<const Object> objects_;
  PageStore store_;
  std::function<bool(const Object&)> keep_;
  Reporter& reporter_;
  std::map<Page, std::string> arrived_;
  Page oldest_;     ///< The first page that is still kept.
  Page requested_;  ///< The first page that has not been requested.
  std::uint64_t received_ = 0;
  std::optional<HttpClient> client_;
};

}  // namespace stoker::daemon

#pragma once

#include <map>

#include "daemon/remote/page_store.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// Serves a reader that goes through objects from front to back, as a scan does. It keeps large requests
/// running ahead of the reader, on into the next objects, and needs no thread for that.
class SequentialReader {
 public:
  /// What passes is saved in the store, if its object is one to `keep`.
  SequentialReader(std::span<const Object> objects, PageStore store, std::function<bool(const Object&)> keep,
                   Reporter& reporter);

  /// Fills `out`. A read far behind the last one is right too, but slow. Throws RemoteError.
  void read(const Object& object, std::uint64_t offset, std::span<char> out);

 private:
  std::string_view bytes_of(const Page& page);
  void request_ahead(const Page& page);

  std::span<const Object> objects_;
  PageStore store_;
  std::function<bool(const Object&)> keep_;
  Reporter& reporter_;
  std::map<Page, std::string> arrived_;
  Page oldest_;     ///< The pages from here
  Page requested_;  ///< up to here have arrived, or will.
  std::uint64_t received_ = 0;
  std::optional<HttpClient> client_;
};

}  // namespace stoker::daemon

#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "common/random.hpp"
#include "daemon/remote/http/http_client.hpp"

namespace stoker::daemon {

/// Objects are fetched and cached in pages of this size. It is small, so that fetching one sample brings
/// little other data.
inline constexpr std::uint64_t kPageBytes = 16384;

/// A file on a server, as it was when it was opened.
struct Object {
  Target target;
  Version version{};
  bool ranged = false;  ///< Whether its server honours range requests.
  std::string start{};  ///< Its first bytes.
  /// A hash of its URL and its version, which does not depend on its credentials.
  std::uint64_t identity = 0;
  /// Whether an index and not the server gave its size. It then has no tag, and its identity stands for the
  /// contents that were indexed. So whoever reads it must check the bytes against the index.
  bool indexed = false;

  [[nodiscard]] std::uint64_t pages() const { return (version.size + kPageBytes - 1) / kPageBytes; }
};

/// Returns the error for a file, on a server or not, whose size is not the one that its index has.
std::string describe_other_size(const std::string& path, std::uint64_t size, std::uint64_t indexed_size);

/// One page of an object. All pages of a dataset point into one array of objects, so they sort in the
/// objects' order.
struct Page {
  const Object* object = nullptr;
  std::uint64_t number = 0;

  [[nodiscard]] std::uint64_t key() const { return common::derive(object->identity, number); }
  /// Copies the part of the page's `bytes` that overlaps `out`, which stands for the object's bytes from
  /// `offset` on.
  void copy(std::string_view bytes, std::uint64_t offset, std::span<char> out) const;

  auto operator<=>(const Page&) const = default;
};

/// Consecutive pages of one object, from `first` up to but not including the number `end`.
struct PageRun {
  Page first;
  std::uint64_t end = 0;

  /// Returns the pages that hold a range of bytes, which must not be empty.
  static PageRun around(const Object& object, std::uint64_t offset, std::uint64_t size) {
    return {{&object, offset / kPageBytes}, (offset + size + kPageBytes - 1) / kPageBytes};
  }
  [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(end - first.number); }

  bool operator==(const PageRun&) const = default;
};

/// Receives a page of exactly kPageBytes. An object's last page is padded with zeros.
using TakePage = std::function<void(const Page& page, std::string_view bytes)>;

/// Returns the request for a run. If it fails, `failed` is called, and without one the client throws
/// RemoteError.
Get get_pages(const PageRun& run, TakePage take, std::function<void()> failed = {});

}  // namespace stoker::daemon

#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "common/random.hpp"
#include "daemon/remote/http_client.hpp"

namespace stoker::daemon {

/// Objects are fetched and kept in pieces of this size: small, so that one sample brings little else along.
inline constexpr std::uint64_t kPageBytes = 16384;

/// A file on a server, as it was when it was opened.
struct Object {
  Target target;
  Version version{};
  bool ranged = false;  ///< Whether its server keeps to ranges.
  std::string start{};  ///< Its first bytes.
  /// Stands for its place and its version, but not for its credentials.
  std::uint64_t identity = 0;

  [[nodiscard]] std::uint64_t pages() const { return (version.size + kPageBytes - 1) / kPageBytes; }
};

/// Every Page of a dataset points into one array of objects, whose order they share.
struct Page {
  const Object* object = nullptr;
  std::uint64_t number = 0;

  [[nodiscard]] std::uint64_t key() const { return common::derive(object->identity, number); }
  /// Copies what it has of the bytes that `out` is for, which start at `offset` in its object.
  void copy(std::string_view bytes, std::uint64_t offset, std::span<char> out) const;

  auto operator<=>(const Page&) const = default;
};

/// Neighbours in one object, from `first` up to the number `end`.
struct PageRun {
  Page first;
  std::uint64_t end = 0;

  /// Those that hold the bytes, of which there must be some.
  static PageRun around(const Object& object, std::uint64_t offset, std::uint64_t size) {
    return {{&object, offset / kPageBytes}, (offset + size + kPageBytes - 1) / kPageBytes};
  }
  [[nodiscard]] std::int64_t count() const { return static_cast<std::int64_t>(end - first.number); }

  bool operator==(const PageRun&) const = default;
};

/// Gets kPageBytes: an object's last page is padded with zeros.
using TakePage = std::function<void(const Page& page, std::string_view bytes)>;

Get get_pages(const PageRun& run, TakePage take);

}  // namespace stoker::daemon

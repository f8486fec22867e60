#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/remote/target.hpp"

// Parsing and describing HTTP replies. Nothing here contacts a server.

namespace stoker::daemon {

/// The headers of an HTTP reply that matter here.
struct ReplyHead {
  /// Parses one line of the headers. A status line resets all members.
  void add(std::string_view line);

  /// Returns a value that changes when the object does. It is empty if the server gives none.
  [[nodiscard]] std::string_view tag() const { return etag.empty() ? last_modified : etag; }
  /// Returns the size of the whole object.
  [[nodiscard]] std::optional<std::uint64_t> size() const { return status == 206 ? range_total : length; }

  std::uint64_t status = 0;
  std::string etag;
  std::string last_modified;
  std::string bucket_region;
  std::optional<std::uint64_t> length;
  std::optional<std::uint64_t> range_start;
  std::optional<std::uint64_t> range_total;
  std::optional<std::uint64_t> retry_after;  ///< The delay in seconds.
};

/// Returns whether a failed request may succeed if it is retried.
bool is_transient(const ReplyHead& head, std::string_view body);

/// Says why a request failed, and what to do. It quotes only S3's error code from the body, because the rest
/// can echo credentials.
std::string describe_refusal(const ReplyHead& head, std::string_view body, const Target& target);

}  // namespace stoker::daemon

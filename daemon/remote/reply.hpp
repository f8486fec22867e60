#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Parsing of HTTP replies. Nothing here contacts a server.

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
  std::string linked_etag;  ///< The Hub's tag for the file that a redirect leads to.
  std::string hub_error;    ///< The Hub's code for an error, such as "GatedRepo".
  std::string hub_message;  ///< The Hub's words for an error, which are only compared and never shown.
  std::string next_page;    ///< The link to a listing's next page.
  std::optional<std::uint64_t> length;
  std::optional<std::uint64_t> range_start;
  std::optional<std::uint64_t> range_total;
  std::optional<std::uint64_t> retry_after;  ///< The delay in seconds.
  bool quota_empty = false;                  ///< Whether the server's rate limit allows no more requests.
  std::optional<std::uint64_t> quota_reset;  ///< The seconds until the rate limit allows requests again.
};

/// Returns whether a failed request may succeed if it is retried.
bool is_transient(const ReplyHead& head, std::string_view body);

}  // namespace stoker::daemon

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/remote/target.hpp"

// What servers say. Nothing here talks to one.

namespace stoker::daemon {

/// The headers of an HTTP reply that matter here.
struct ReplyHead {
  /// Takes any line of them. A status line starts anew.
  void add(std::string_view line);

  /// Changes when the object does. Empty if the server gives nothing that would.
  [[nodiscard]] std::string_view tag() const { return etag.empty() ? last_modified : etag; }
  /// Of the whole object.
  [[nodiscard]] std::optional<std::uint64_t> size() const { return status == 206 ? range_total : length; }

  std::uint64_t status = 0;
  std::string etag;
  std::string last_modified;
  std::string bucket_region;
  std::optional<std::uint64_t> length;
  std::optional<std::uint64_t> range_start;
  std::optional<std::uint64_t> range_total;
  std::optional<std::uint64_t> retry_after;  ///< In seconds.
};

/// Whether a reply that is no success may be followed by one.
bool is_transient(const ReplyHead& head, std::string_view body);

/// Why a reply is no success, and what to do. Of the body, which can echo credentials, it has only S3's code.
std::string describe_refusal(const ReplyHead& head, std::string_view body, const Target& target);

}  // namespace stoker::daemon

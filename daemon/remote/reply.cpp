#include "daemon/remote/reply.hpp"

#include "daemon/remote/aws/s3_xml.hpp"
#include "proto/ascii.hpp"

namespace stoker::daemon {
namespace {

using proto::has_only;
using proto::lowered;
using proto::trimmed;
using proto::whole_number;

/// Calls `use` with each part of the text between the `separators`, without the blanks around it.
template <class Use>
void for_each_part(std::string_view text, std::string_view separators, const Use& use) {
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    use(trimmed(text.substr(start, end - start)));
  }
}

/// Returns the number in a parameter such as `r=0`, if the text has one with that name.
std::optional<std::uint64_t> numeric_parameter(std::string_view text, std::string_view name) {
  std::optional<std::uint64_t> number;
  for_each_part(text, ",;", [&](std::string_view part) {
    const std::size_t equals = part.find('=');
    if (equals != std::string_view::npos && trimmed(part.substr(0, equals)) == name)
      number = whole_number(trimmed(part.substr(equals + 1)));
  });
  return number;
}

/// Parses `"name";r=0;t=55`, which may list several quotas, or the earlier form `remaining=0, reset=55`.
void add_rate_limit(std::string_view value, ReplyHead& head) {
  const auto add = [&](std::string_view quota, std::string_view remaining, std::string_view reset) {
    if (numeric_parameter(quota, remaining) != 0U) return;
    head.quota_empty = true;
    head.quota_reset = std::max(head.quota_reset, numeric_parameter(quota, reset));
  };
  add(value, "remaining", "reset");
  for_each_part(value, ",", [&](std::string_view quota) { add(quota, "r", "t"); });
}

/// Returns the URL of the link `<URL>; rel="next"` in a list of links, if there is one.
std::optional<std::string_view> next_link(std::string_view value) {
  std::optional<std::string_view> url;
  for_each_part(value, "<", [&](std::string_view link) {
    const std::size_t end = std::min(link.find('>'), link.size());
    for_each_part(link.substr(end), ",;", [&](std::string_view parameter) {
      if (parameter == "rel=\"next\"" || parameter == "rel=next") url = link.substr(0, end);
    });
  });
  return url;
}

std::string_view without_weak_mark(std::string_view etag) {
  return etag.substr(etag.starts_with("W/") ? 2 : 0);
}

}  // namespace

void ReplyHead::add(std::string_view line) {
  if (line.starts_with("HTTP/")) {
    *this = {};
    status = whole_number(line.substr(line.find(' ') + 1, 3)).value_or(0);
    return;
  }
  const std::string name = lowered(line.substr(0, line.find(':')));
  const std::string_view value = trimmed(line.substr(line.find(':') + 1));
  if (name == "etag") etag = without_weak_mark(value);
  if (name == "last-modified") last_modified = value;
  if (name == "content-length") length = whole_number(value);
  if (name == "retry-after") retry_after = whole_number(value);
  if (name == "x-amz-bucket-region" && has_only(value, "-")) bucket_region = value;
  if (name == "x-linked-etag") linked_etag = without_weak_mark(value);
  if (name == "x-error-code") hub_error = value;
  if (name == "x-error-message") hub_message = value;
  if (name == "link") next_page = std::string(next_link(value).value_or(next_page));
  if (name == "ratelimit") add_rate_limit(value, *this);
  if (name == "ratelimit-remaining") quota_empty = whole_number(value) == 0U;
  if (name == "ratelimit-reset") quota_reset = whole_number(value);
  if (name == "content-range" && value.starts_with("bytes ")) {
    const std::string_view range = value.substr(value.find(' ') + 1);
    range_start = whole_number(range.substr(0, range.find('-')));
    range_total = whole_number(range.substr(range.find('/') + 1));
  }
}

bool is_transient(const ReplyHead& head, std::string_view body) {
  return head.status == 408 || head.status == 429 || (head.status >= 500 && head.status != 501) ||
         s3_error_code(body) == "RequestTimeout";
}

}  // namespace stoker::daemon

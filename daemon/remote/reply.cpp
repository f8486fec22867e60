#include "daemon/remote/reply.hpp"

#include <array>

#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::has_only;
using proto::lowered;
using proto::trimmed;
using proto::whole_number;

/// The character that `&NAME;` stands for, in UTF-8. Empty if there is none.
std::string entity_text(std::string_view name) {
  constexpr std::array<std::string_view, 5> kNames{"amp", "lt", "gt", "quot", "apos"};
  if (const auto* found = std::ranges::find(kNames, name); found != kNames.end())
    return {"&<>\"'"[found - kNames.begin()]};
  if (!name.starts_with('#')) return {};
  const auto number =
      name.starts_with("#x") ? whole_number(name.substr(2), 16) : whole_number(name.substr(1));
  if (!number || *number > 0x10ffff) return {};
  if (*number < 0x80) return {static_cast<char>(*number)};
  const unsigned more = *number < 0x800 ? 1 : *number < 0x10000 ? 2 : 3;
  std::string bytes{static_cast<char>(0xff80U >> more | *number >> 6 * more)};
  for (unsigned left = more; left-- > 0;) bytes += static_cast<char>(0x80U | (*number >> 6 * left & 0x3fU));
  return bytes;
}

std::string unescaped(std::string_view text) {
  constexpr std::size_t kLongestEntity = 12;
  std::string result;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t length =
        text[at] == '&' ? text.substr(at, kLongestEntity).find(';') : std::string::npos;
    const std::string meant = length == std::string::npos ? "" : entity_text(text.substr(at + 1, length - 1));
    result += meant.empty() ? text.substr(at, 1) : meant;
    if (!meant.empty()) at += length;
  }
  return result;
}

std::string error_code(std::string_view body) {
  const std::vector<std::string> codes = xml_texts(body, "Code");
  return !codes.empty() && codes[0].size() <= 48 && has_only(codes[0], "") ? codes[0] : "";
}

std::string remedy_for(const ReplyHead& head, const std::string& code, const Target& target) {
  const AwsSettings* aws = target.aws.get();
  if (head.status == 404) return "check the address";
  if (aws != nullptr && !head.bucket_region.empty() && head.bucket_region != aws->region)
    return concat("the bucket is not in ", aws->region, ", so set AWS_REGION=", head.bucket_region);
  if (code == "RequestTimeTooSkewed") return "set this machine's clock";
  if (code == "ExpiredToken") return "renew the credentials, and open the loader again";
  if (code == "AuthorizationHeaderMalformed") return "set AWS_REGION to the bucket's region";
  if (head.status != 401 && head.status != 403) return "";
  if (aws == nullptr) return "check the address's user and password, or whether its signature has expired";
  if (!aws->key_id.empty()) return "check the AWS credentials, and what they may read";
  return "no credentials were found, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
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
  if (name == "etag") etag = value.substr(value.starts_with("W/") ? 2 : 0);
  if (name == "last-modified") last_modified = value;
  if (name == "content-length") length = whole_number(value);
  if (name == "retry-after") retry_after = whole_number(value);
  if (name == "x-amz-bucket-region" && has_only(value, "-")) bucket_region = value;
  if (name == "content-range" && value.starts_with("bytes ")) {
    const std::string_view range = value.substr(value.find(' ') + 1);
    range_start = whole_number(range.substr(0, range.find('-')));
    range_total = whole_number(range.substr(range.find('/') + 1));
  }
}

std::vector<std::string> xml_texts(std::string_view xml, std::string_view name) {
  const std::string start = concat("<", name, ">");
  std::vector<std::string> texts;
  for (std::size_t at = 0; (at = xml.find(start)) != std::string_view::npos;) {
    xml.remove_prefix(at + start.size());
    texts.push_back(unescaped(xml.substr(0, xml.find('<'))));
  }
  return texts;
}

bool is_transient(const ReplyHead& head, std::string_view body) {
  return head.status == 408 || head.status == 429 || (head.status >= 500 && head.status != 501) ||
         error_code(body) == "RequestTimeout";
}

std::string describe_refusal(const ReplyHead& head, std::string_view body, const Target& target) {
  if (head.status == 416) return "it is empty, or shorter than it was";
  const std::string code = error_code(body);
  const std::string remedy = remedy_for(head, code, target);
  return concat("the server answers ", head.status, code.empty() ? "" : " ", code, remedy.empty() ? "" : ": ",
                remedy);
}

}  // namespace stoker::daemon

#include "daemon/remote/reply.hpp"

#include "daemon/remote/s3_xml.hpp"
#include "proto/ascii.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::has_only;
using proto::lowered;
using proto::trimmed;
using proto::whole_number;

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

bool is_transient(const ReplyHead& head, std::string_view body) {
  return head.status == 408 || head.status == 429 || (head.status >= 500 && head.status != 501) ||
         s3_error_code(body) == "RequestTimeout";
}

std::string describe_refusal(const ReplyHead& head, std::string_view body, const Target& target) {
  if (head.status == 416) return "it is empty, or shorter than it was";
  const std::string code = s3_error_code(body);
  const std::string remedy = remedy_for(head, code, target);
  return concat("the server answers ", head.status, code.empty() ? "" : " ", code, remedy.empty() ? "" : ": ",
                remedy);
}

}  // namespace stoker::daemon

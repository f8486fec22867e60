#include "daemon/remote/refusal.hpp"

#include "daemon/remote/aws/key_renewer.hpp"
#include "daemon/remote/aws/s3_xml.hpp"
#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

bool is_denial(const ReplyHead& head) { return head.status == 401 || head.status == 403; }

std::string s3_remedy(const ReplyHead& head, const std::string& code, const AwsSettings& aws) {
  if (!head.bucket_region.empty() && head.bucket_region != aws.region)
    return concat("the bucket is not in ", aws.region, ", so set AWS_REGION=", head.bucket_region);
  if (code == "AuthorizationHeaderMalformed") return "set AWS_REGION to the bucket's region";
  if (code == "ExpiredToken") {
    return aws.renewer
               ? aws.renewer->name() + " keeps giving keys that have expired"
               : "renew the credentials and open the loader again, or use a profile that can renew them";
  }
  if (!is_denial(head) && head.status != 400) return "";
  if (const std::string problem = aws.renewer ? aws.renewer->problem() : ""; !problem.empty())
    return "no credentials were found, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE; " +
           problem;
  if (!is_denial(head)) return "";
  // S3's reply does not tell a bucket whose requester pays from one that the keys may not read.
  const bool may_need_payer = !aws.requester_pays && code == "AccessDenied";
  return concat("check the AWS credentials, and what they may read",
                may_need_payer ? ". If the bucket's requester pays, set AWS_REQUEST_PAYER=requester" : "");
}

std::string hub_remedy(const ReplyHead& head, const HubSettings& hub) {
  const std::string token = "the token in " + hub.token_origin;
  const std::string log_in = "set HF_TOKEN or run hf auth login";
  if (head.hub_error == "RevisionNotFound") return "the dataset has no such branch, tag or commit";
  if (head.hub_error == "EntryNotFound") return "the dataset has no such file or folder";
  if (head.hub_message == "Access to this resource is disabled.") return "the Hub has disabled the dataset";
  if (head.hub_message.starts_with("Invalid credentials") && !hub.token.empty())
    return concat(token, " is not valid, or has expired: ", log_in);
  if (head.hub_error == "GatedRepo") {
    return "the dataset is gated, so ask for access on its page, and " +
           (hub.token.empty() ? log_in : concat("check that ", token, " may read gated datasets"));
  }
  // The Hub does not tell a private dataset from one that does not exist.
  if (head.hub_error == "RepoNotFound" || head.status == 401) {
    return "the dataset does not exist, or is private: check its name, and " +
           (hub.token.empty() ? log_in : concat("that ", token, " may read it"));
  }
  if (head.status == 404) return "check the address, and HF_ENDPOINT";
  if (head.status == 403) return hub.token.empty() ? log_in : concat("check what ", token, " may read");
  return head.status == 429 && hub.token.empty() ? "for a higher limit, " + log_in : "";
}

std::string remedy_for(const ReplyHead& head, const std::string& code, const Target& target) {
  if (target.hub) return hub_remedy(head, *target.hub);
  if (head.status == 404) return "check the address";
  if (code == "RequestTimeTooSkewed") return "set this machine's clock";
  if (target.aws) return s3_remedy(head, code, *target.aws);
  if (code == "ExpiredToken") return "renew the credentials, and open the loader again";
  return is_denial(head) ? "check the address's user and password, or whether its signature has expired" : "";
}

std::string status_and_code(const ReplyHead& head, const std::string& code) {
  return concat(head.status, code.empty() ? "" : " ", code);
}

}  // namespace

std::string describe_refusal(const ReplyHead& head, std::string_view body, const Target& target) {
  const std::string code = s3_error_code(body);
  const std::string remedy = remedy_for(head, code, target);
  return concat("the server answers ", status_and_code(head, code), remedy.empty() ? "" : ": ", remedy);
}

std::string describe_refusal_after_redirect(const ReplyHead& head, std::string_view body,
                                            std::string_view url) {
  return concat("the server answers ", status_and_code(head, s3_error_code(body)), " after a redirect to ",
                proto::one_line(proto::without_secrets(site_of(url))));
}

}  // namespace stoker::daemon

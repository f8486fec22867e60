// An input is an HTTP reply, whose body may be S3's XML.

#include "daemon/remote/reply.hpp"

#include "daemon/remote/aws/s3_xml.hpp"
#include "daemon/remote/refusal.hpp"
#include "tests/fuzz/target.hpp"

namespace stoker::fuzz::reply_target {
namespace {

std::vector<std::string> seeds() {
  return {"HTTP/1.1 206 OK\r\nETag: W/\"a\"\r\nContent-Range: bytes 5-9/20\r\nContent-Length: 5\r\n\r\nhello",
          "HTTP/1.1 301 \r\nx-amz-bucket-region: a-1\r\nRetry-After: 2\r\n\r\n<Code>PermanentRedirect</Code>",
          "HTTP/1.1 429 \r\nRateLimit: \"api\";r=0;t=5\r\nLink: <http://a/b>; rel=\"next\"\r\n\r\n",
          "HTTP/1.1 200 OK\r\n\r\n<ListBucketResult><Contents><Key>a&amp;b</Key></Contents>"
          "<Contents><Key>&#x732b;&#233;&#1;&#x1F600;</Key></Contents></ListBucketResult>"};
}

bool run(std::string_view input) {
  daemon::ReplyHead head;
  for (std::size_t end = 0; (end = input.find('\n')) != std::string_view::npos; input.remove_prefix(end + 1))
    head.add(input.substr(0, end + 1));
  if (const auto page = daemon::parse_s3_listing(input)) {
    for (const std::string& key : page->keys) STOKER_CHECK(key.size() < input.size());
  }
  const daemon::Target target{.shown = "", .url = "", .aws = std::make_shared<daemon::AwsSettings>()};
  for (const char each : daemon::describe_refusal(head, input, target))
    STOKER_CHECK(each >= ' ' && each <= '~');
  STOKER_CHECK(head.status != 503 || daemon::is_transient(head, input));
  return head.status != 0;
}

const Target target{"reply", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::reply_target

#include "daemon/remote/reply.hpp"

#include "tests/support/catch.hpp"

namespace stoker::daemon::reply_test {

ReplyHead head_with(std::initializer_list<std::string_view> lines) {
  ReplyHead head;
  for (const std::string_view line : lines) head.add(line);
  return head;
}

TEST_CASE("an empty quota is read from each form of the RateLimit headers") {
  for (const ReplyHead& head : {head_with({"RateLimit: \"api\";r=0;t=55\r\n"}),
                                head_with({R"(ratelimit: "day";r=9;t=900, "minute"; r=0; t=55)"}),
                                head_with({"RateLimit: limit=10, remaining=0, reset=55"}),
                                head_with({"RateLimit-Reset: 55", "RateLimit-Remaining: 0"})}) {
    CHECK(head.quota_empty);
    CHECK(head.quota_reset == 55);
  }
  CHECK_FALSE(head_with({"RateLimit: \"api\";r=1;t=55"}).quota_empty);
}

TEST_CASE("the next page is found among other links") {
  CHECK(head_with({R"(Link: <a>; rel="prev", <b?c=1,2;3>; rel="next")", "Link: <d>; rel=last"}).next_page ==
        "b?c=1,2;3");
  CHECK(head_with({"Link: <a>; rel=\"xet-auth\""}).next_page.empty());
}

}  // namespace stoker::daemon::reply_test

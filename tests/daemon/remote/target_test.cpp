#include "daemon/remote/target.hpp"

#include "proto/address.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::daemon::target_test {

using test::has;

std::string url_of(std::string_view address, const AwsSettings& aws = {}) {
  return Locator(std::make_shared<AwsSettings>(aws)).locate(address).url;
}

TEST_CASE("a bucket's URL is as AWS names it, or under the endpoint") {
  CHECK(url_of("s3://data/a b+=/é.tar") == "https://data.s3.us-east-1.amazonaws.com/a%20b%2B%3D/%C3%A9.tar");
  CHECK(url_of("s3://my.data/a", {.region = "eu-west-1"}) == "https://s3.eu-west-1.amazonaws.com/my.data/a");
  CHECK(url_of("s3://data/a", {.region = "cn-north-1"}) == "https://data.s3.cn-north-1.amazonaws.com.cn/a");
  CHECK(url_of("s3://data//a", {.endpoint = "http://store:9000/"}) == "http://store:9000/data//a");
  CHECK_THROWS_WITH(url_of("s3://data/a", {.endpoint = "store:9000"}), has("must start with https://"));
  CHECK_THROWS_WITH(url_of("s3://data/a/../b"), has("has . or .. as a folder"));
  CHECK(url_of("HTTPS://me:pw@host/a b%2F?c=d/e#f") == "https://host/a%20b%2F?c=d/e");
}

TEST_CASE("an address is shown without its user, password and query") {
  using proto::without_secrets;
  CHECK(without_secrets("https://me:p@w@host:8/a@b.tar?sig=1") == "https://host:8/a@b.tar");
  CHECK(without_secrets("https://me:p/w?x@host/a") == "https://host/a");
  CHECK(without_secrets("http://[::1]/a@b#c") == "http://[::1]/a@b");
  CHECK(without_secrets("s3://data/a?.tar") == "s3://data/a?.tar");
  CHECK(without_secrets("s3://data/a?X-Amz-Signature=1") == "s3://data/a");
  CHECK(without_secrets("data/a:b@c?d=e") == "data/a:b@c?d=e");
  CHECK(proto::json_without_secrets(R"(["a?b", "http://u:\"@h/?c", 5])") == R"(["a?b", "http://h/", 5])");
}

}  // namespace stoker::daemon::target_test

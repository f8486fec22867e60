#include "daemon/remote/target.hpp"

#include <thread>

#include "proto/address.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::daemon::target_test {

using test::has;

std::string url_of(std::string_view address, const AwsSettings& aws = {}) {
  return Locator(std::make_shared<AwsSettings>(aws), std::make_shared<HubSettings>()).locate(address).url;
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

TEST_CASE("the addressing style puts the bucket in the host wherever a host can hold it") {
  const auto in_host = [](const char* endpoint) {
    return AwsSettings{.endpoint = endpoint, .bucket_in_host = true};
  };
  CHECK(url_of("s3://data/a", in_host("https://store:9000/x")) == "https://data.store:9000/x/a");
  CHECK(url_of("s3://my.data/a", in_host("http://store")) == "http://my.data.store/a");
  CHECK(url_of("s3://my.data/a", in_host("https://store")) == "https://store/my.data/a");
  CHECK(url_of("s3://data/a", in_host("http://127.0.0.1:9")) == "http://127.0.0.1:9/data/a");
  CHECK(url_of("s3://data/a", {.bucket_in_host = false}) == "https://s3.us-east-1.amazonaws.com/data/a");
}

TEST_CASE("an address on the Hub has a dataset, a path and perhaps a revision") {
  const std::string dataset = HubSettings().endpoint + "/datasets/a/b/resolve/";
  CHECK(url_of("hf://datasets/a/b/c d/e@1#.tar") == dataset + "main/c%20d/e%401%23.tar");
  CHECK(url_of("hf://datasets/a/b@v1.0/c") == dataset + "v1.0/c");
  CHECK(url_of("hf://datasets/a/b@my%2Fbranch/c") == dataset + "my%2Fbranch/c");
  CHECK(url_of("hf://datasets/a/b@refs/convert/parquet/c/d") == dataset + "refs%2Fconvert%2Fparquet/c/d");
  CHECK(url_of("hf://datasets/a/b@refs/pr/12/c") == dataset + "refs%2Fpr%2F12/c");
  for (const char* address :
       {"hf://a/b/c", "hf://datasets/a", "hf://datasets/a/b@/c", "hf://datasets/a b/c/d"})
    CHECK_THROWS_WITH(url_of(address), has("must have the form hf://datasets/OWNER/NAME/PATH"));
  for (const char* address : {"hf://datasets/a/b", "hf://datasets/a/b@v1/", "hf://datasets/a/b/c/"})
    CHECK_THROWS_WITH(url_of(address), has("is a folder"));
  for (const char* address : {"hf://datasets/a/b/../c", "hf://datasets/a/b@../c"})
    CHECK_THROWS_WITH(url_of(address), has("has . or .. as a folder"));
  CHECK_THROWS_WITH(url_of("hf:/datasets/a/b/c"), has("has lost a slash"));
}

TEST_CASE("threads that share a locator get the same settings") {
  const test::ScopedVariable token("HF_TOKEN", "a");
  Locator locator;
  std::vector<Target> targets(16);
  {
    std::vector<std::jthread> threads;
    threads.reserve(targets.size());
    for (Target& each : targets) threads.emplace_back([&] { each = locator.locate("hf://datasets/a/b/c"); });
  }
  for (const Target& each : targets) CHECK(each.hub == targets[0].hub);
}

TEST_CASE("an address is shown without its user, password and query") {
  using proto::without_secrets;
  CHECK(without_secrets("https://me:p@w@host:8/a@b.tar?sig=1") == "https://host:8/a@b.tar");
  CHECK(without_secrets("https://me:p/w?x@host/a") == "https://host/a");
  CHECK(without_secrets("http://[::1]/a@b#c") == "http://[::1]/a@b");
  CHECK(without_secrets("s3://data/a?.tar") == "s3://data/a?.tar");
  CHECK(without_secrets("s3://data/a?X-Amz-Signature=1") == "s3://data/a");
  CHECK(without_secrets("hf://me:token@datasets/a/b@v1/?.tar") == "hf://datasets/a/b@v1/?.tar");
  CHECK(without_secrets("data/a:b@c?d=e") == "data/a:b@c?d=e");
  CHECK(proto::json_without_secrets(R"(["a?b", "http://u:\"@h/?c", 5])") == R"(["a?b", "http://h/", 5])");
}

}  // namespace stoker::daemon::target_test

#include "daemon/remote/aws/s3_xml.hpp"

#include "tests/support/catch.hpp"

namespace stoker::daemon::s3_xml_test {

TEST_CASE("a listing's keys keep their blanks, and their entities are decoded") {
  const auto page = parse_s3_listing(
      "<?xml version=\"1.0\"?>\n<ListBucketResult xmlns=\"x\"><KeyCount>3</KeyCount>"
      "<Contents><Key>&lt;a&amp;amp;&#43;&#233;&#x732b;&#x1F600;</Key></Contents>"
      "<Contents><Key>&c;&</Key></Contents><Contents><Key> </Key></Contents></ListBucketResult>");
  REQUIRE(page);
  CHECK(page->keys == std::vector<std::string>{"<a&amp;+é猫😀", "&c;&", " "});
  CHECK_FALSE(page->truncated);
}

TEST_CASE("a listing that is cut short, or is another document, is refused") {
  CHECK_FALSE(parse_s3_listing("<ListBucketResult><Contents><Key>a</Key></Contents>"));
  CHECK_FALSE(parse_s3_listing("<html></html>"));
}

TEST_CASE("an error's code is read from a reply that is cut short, but only if it is one word") {
  CHECK(s3_error_code("<Error><Code>SlowDown</Code><Message>Ple") == "SlowDown");
  CHECK(s3_error_code("<Error><Code>key = 1</Code></Error>").empty());
  CHECK(s3_error_code("").empty());
}

}  // namespace stoker::daemon::s3_xml_test

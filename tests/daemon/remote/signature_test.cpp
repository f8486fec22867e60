#include "daemon/remote/aws/signature.hpp"

#include "tests/support/catch.hpp"

namespace stoker::daemon::signature_test {

/// The keys, the time and the signatures are those of the examples in S3's API reference.
std::string authorization_for(const std::string& rest_of_url) {
  const AwsKeys keys{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  return s3_signature_headers("https://examplebucket.s3.amazonaws.com" + rest_of_url, {}, keys, 1369353600)
      .back();
}

TEST_CASE("a request's signature is the one that AWS publishes, however its URL is spelled") {
  for (const char* listing : {"/?max-keys=2&prefix=J", ":443?prefix=%4a&max-keys=2"})
    CHECK(authorization_for(listing).ends_with(
        "=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
  CHECK(authorization_for("/?lifecycle")
            .ends_with("=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
}

}  // namespace stoker::daemon::signature_test

// An input is a credential_process's command, or what such a program prints. No program is run.

#include "daemon/remote/aws/aws_keys.hpp"
#include "daemon/remote/aws/key_source.hpp"
#include "daemon/remote/target.hpp"
#include "tests/fuzz/target.hpp"

namespace stoker::fuzz::printed_keys_target {
namespace {

std::vector<std::string> seeds() {
  const std::string keys = R"({"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b\"c d", )";
  return {keys + R"("SessionToken": null, "Expiration": "2030-01-31T12:00:00.5+01:00"})",
          keys + R"("SessionToken": "e", "Expiration": "2030-01-31 12:00:00UTC", "x": "'y' \\z"})"};
}

bool run(std::string_view input) {
  try {
    const daemon::KeySource source = daemon::credential_process_source(input, "default");
    for (const std::string& word : source.programs.at(0).words) STOKER_CHECK(word.size() <= input.size());
  } catch (const daemon::RemoteError&) {
    // A quote is not closed.
  }
  try {
    const daemon::AwsKeys keys = daemon::parse_printed_keys(input);
    // These two go into a request's headers.
    STOKER_CHECK((keys.key_id + keys.session_token).find_first_of(" \r\n") == std::string::npos);
    STOKER_CHECK(!keys.key_id.empty() && !keys.secret.empty());
  } catch (const daemon::RemoteError&) {
    return false;
  }
  return true;
}

const Target target{"printed_keys", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::printed_keys_target

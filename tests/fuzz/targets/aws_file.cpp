// An input is an AWS credentials or config file.

#include "daemon/remote/aws_file.hpp"
#include "daemon/remote/target.hpp"
#include "proto/encoding.hpp"
#include "tests/fuzz/target.hpp"

namespace stoker::fuzz::aws_file_target {
namespace {

std::vector<std::string> seeds() {
  return {"[default]\naws_access_key_id = a\naws_secret_access_key=b/c= # note\n",
          "\xef\xbb\xbf; note\r\n[profile \"a b\"]\r\ns3 =\r\n  endpoint_url = http://a:1\r\nRegion: 'x'"};
}

bool run(std::string_view input) {
  try {
    const daemon::AwsSections sections = daemon::parse_aws_file(input, "config");
    const std::string text = proto::decode_text(input, "config");
    for (const auto& [name, settings] : sections) {
      for (const auto& [key, value] : settings)
        STOKER_CHECK(text.find(value) != std::string::npos &&
                     value.find_first_of("\r\n") == std::string::npos);
    }
  } catch (const daemon::RemoteError&) {
    return false;
  }
  return true;
}

const Target target{"aws_file", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::aws_file_target

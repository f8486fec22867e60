// An input is an AWS credentials or config file.

#include "daemon/remote/aws/aws_file.hpp"
#include "daemon/remote/target.hpp"
#include "proto/ascii.hpp"
#include "proto/encoding.hpp"
#include "tests/fuzz/target.hpp"

namespace stoker::fuzz::aws_file_target {
namespace {

std::vector<std::string> seeds() {
  return {"[default]\naws_access_key_id = a\naws_secret_access_key=b/c= # note\nnote = a\n  b\n",
          "\xef\xbb\xbf; note\r\n[profile \"a b\"]\r\ns3 =\r\n  endpoint_url = http://a:1\r\nRegion: 'x'"};
}

bool run(std::string_view input) {
  try {
    const daemon::AwsSections sections = daemon::parse_aws_file(input, "config");
    const std::string text = proto::decode_text(input, "config");
    for (const auto& [name, settings] : sections) {
      for (const auto& [key, value] : settings) {
        for (std::string_view rest = value; !rest.empty();)
          STOKER_CHECK(text.find(proto::take_line(rest)) != std::string::npos);
      }
    }
  } catch (const daemon::RemoteError&) {
    return false;
  }
  return true;
}

const Target target{"aws_file", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::aws_file_target

// An input is an address. No request is made.

#include "proto/address.hpp"

#include "daemon/remote/target.hpp"
#include "tests/fuzz/target.hpp"

namespace stoker::fuzz::address_target {
namespace {

std::vector<std::string> seeds() {
  return {"https://me:p%2Fw@a.invalid:8443/a b.tar?id=1&X-Amz-Signature=2#top", "http://[::1]/%41",
          "s3://a.bucket/a+b=c/x?.tar", "hf://datasets/a/b@refs/pr/1/c d/x?.tar"};
}

bool run(std::string_view input) {
  STOKER_CHECK(proto::without_secrets(input).size() <= input.size());
  STOKER_CHECK(proto::json_without_secrets(input).size() <= input.size());
  try {
    const daemon::Target target =
        daemon::Locator(std::make_shared<daemon::AwsSettings>(), std::make_shared<daemon::HubSettings>())
            .locate(input);
    const std::string site = daemon::site_of(target.url);
    STOKER_CHECK(site.starts_with("http") && site.find('@') == std::string::npos);
    STOKER_CHECK(target.aws || target.hub || target.shown.find('?') == std::string::npos);
    STOKER_CHECK(target.url.find_first_of(" \r\n#", site.size()) == std::string::npos);
    STOKER_CHECK(daemon::unsigned_url(target.url).size() <= target.url.size());
  } catch (const daemon::RemoteError&) {
    return false;
  }
  return true;
}

const Target target{"address", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::address_target

// An input is a line with a glob, and then a page of the Hub's listing.

#include "daemon/remote/hub/hub_listing.hpp"
#include "daemon/remote/target.hpp"
#include "proto/ascii.hpp"
#include "tests/fuzz/target.hpp"

namespace stoker::fuzz::hub_page_target {
namespace {

std::vector<std::string> seeds() {
  const std::string page = R"([{"type": "directory", "path": "a"}, {"type": "file", "path": "a/b/c-0.tar"}])";
  return {"**/c-[0-9].t?r\n" + page, "a/**/**/*\n" + page, "a/b/c\\-0.tar\n" + page};
}

bool run(std::string_view input) {
  const std::string_view glob = proto::take_line(input);
  std::vector<std::string> paths;
  try {
    paths = daemon::files_on_hub_page(std::string(input), "the listing");
  } catch (const daemon::RemoteError&) {
    return false;
  }
  for (const std::string& path : paths) {
    // Without a wildcard, a glob matches only itself.
    const bool is_plain = glob.find_first_of(std::string_view("*?[\\\0", 5)) == std::string_view::npos &&
                          path.find('\0') == std::string::npos;
    const bool matches = daemon::matches_hub_glob(glob, path);
    STOKER_CHECK(!is_plain || matches == (glob == path));
  }
  return true;
}

const Target target{"hub_page", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::hub_page_target

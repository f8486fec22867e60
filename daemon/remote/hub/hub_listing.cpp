#include "daemon/remote/hub/hub_listing.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/split.hpp>
#include <nlohmann/json.hpp>
#include <set>

#include "daemon/remote/listing_page.hpp"
#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

std::vector<std::string> names_in_path(std::string_view path) {
  std::vector<std::string> names;
  boost::split(names, path, [](char each) { return each == '/'; });
  return names;
}

/// Returns the path and the query of the request that lists the deepest folder which holds all matches.
std::string first_page_path(const HubLocation& glob) {
  const std::size_t slash = glob.path.rfind('/', glob.path.find_first_of("*?[\\"));
  const std::string folder = slash == std::string::npos ? "" : glob.path.substr(0, slash);
  const std::string rest = glob.path.substr(slash + 1);
  const bool recursive = rest == "**" || rest.find('/') != std::string::npos;
  return concat("/api/datasets/", glob.repository, "/tree/", percent_encoded(glob.revision),
                folder.empty() ? "" : "/", percent_encoded(folder),
                "?recursive=", recursive ? "true" : "false", "&expand=false");
}

}  // namespace

bool matches_hub_glob(std::string_view glob, std::string_view path) {
  const std::vector<std::string> patterns = names_in_path(glob);
  const std::vector<std::string> names = names_in_path(path);
  // Element n says whether the patterns so far match the first n names.
  std::vector<bool> matched(names.size() + 1);
  matched[0] = true;
  for (const std::string& pattern : patterns) {
    const bool any_depth = pattern == "**";
    // At the end of the glob, `**` must also match the file's name.
    std::vector<bool> next =
        any_depth && &pattern != &patterns.back() ? matched : std::vector<bool>(matched.size());
    for (std::size_t n = 0; n < names.size(); ++n) {
      if ((matched[n] || (any_depth && next[n])) &&
          ::fnmatch(pattern.c_str(), names[n].c_str(), FNM_PERIOD) == 0)
        next[n + 1] = true;
    }
    matched = std::move(next);
  }
  return matched.back();
}

std::vector<std::string> files_on_hub_page(const std::string& body, const std::string& shown) {
  std::vector<std::string> paths;
  try {
    const auto entries = nlohmann::json::parse(body);
    for (const nlohmann::json& entry : entries.get_ref<const nlohmann::json::array_t&>()) {
      if (entry.at("type") == "file") paths.push_back(entry.at("path").get<std::string>());
    }
  } catch (const nlohmann::json::exception&) {
    throw RemoteError(shown + " is not one of the Hub's: check HF_ENDPOINT");
  }
  return paths;
}

std::vector<std::string> list_hub_matches(const HubLocation& glob, Reporter& reporter) {
  const std::string shown = "the listing for " + proto::without_secrets(glob.address());
  Locator locator;
  HttpClient client(reporter.timeout(), false);
  std::vector<std::string> matches;
  std::set<std::string> pages;
  for (std::string page_path = first_page_path(glob); pages.insert(page_path).second;) {
    Target page = locator.locate_on_hub(page_path);
    page.shown = shown;
    const Outcome outcome = fetch_listing_page(client, page, matches.size(), reporter);
    for (const std::string& path : files_on_hub_page(outcome.body, shown)) {
      if (path == glob.path) return {glob.address()};
      if (matches_hub_glob(glob.path, path))
        matches.push_back(HubLocation{glob.repository, glob.revision, path}.address());
    }
    if (outcome.next_page.empty()) {
      std::ranges::sort(matches);
      return matches;
    }
    // A mirror may pass on the Hub's own link. Only its path is used, so the token stays with the endpoint.
    const std::size_t start = outcome.next_page.find("/api/datasets/");
    if (start == std::string::npos) break;
    page_path = outcome.next_page.substr(start);
  }
  throw RemoteError(shown + " does not lead to its next page: name the files by a brace range");
}

}  // namespace stoker::daemon

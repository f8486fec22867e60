#include "daemon/remote/s3_listing.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "daemon/remote/http_client.hpp"
#include "daemon/remote/s3_xml.hpp"
#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::concat;

std::vector<std::string> list_s3_matches(const S3Location& glob, Reporter& reporter) {
  const std::string bucket = concat("s3://", glob.bucket, "/");
  const std::string prefix = glob.key.substr(0, glob.key.find_first_of("*?[\\"));
  const bool one_folder = glob.key.find('/', prefix.size()) == std::string::npos;
  Target target = Locator().locate(S3Location{glob.bucket, ""});
  target.shown = "the listing for " + proto::without_secrets(bucket + glob.key);
  const std::string bucket_url = target.url;

  HttpClient client(reporter.timeout(), false);
  std::vector<std::string> matches;
  std::set<std::string> tokens;
  for (std::string token;;) {
    // libcurl 7 signs the query as it is given, so the parameters must be sorted and encoded, and each must
    // have an "=".
    target.url =
        concat(bucket_url, "?", token.empty() ? "" : "continuation-token=" + percent_encoded(token) + "&",
               one_folder ? "delimiter=%2F&" : "", "list-type=2&prefix=", percent_encoded(prefix));
    std::string body;
    client.add({.target = &target, .done = [&](Outcome& outcome) {
                  outcome.check();
                  body = std::move(outcome.body);
                }});
    while (client.unfinished() > 0) {
      reporter.progress(
          concat("reading ", target.shown, ": ", matches.size(), " files", client.retry_note()));
      client.step();
    }
    const std::optional<S3ListingPage> page = parse_s3_listing(body);
    if (!page) throw RemoteError(target.shown + " is not one of S3's: check AWS_ENDPOINT_URL");
    for (const std::string& key : page->keys) {
      if (key == glob.key) return {bucket + key};
      if (!key.ends_with('/') && ::fnmatch(glob.key.c_str(), key.c_str(), FNM_PATHNAME | FNM_PERIOD) == 0)
        matches.push_back(bucket + key);
    }
    if (!page->truncated) break;
    token = page->next_token;
    if (token.empty() || !tokens.insert(token).second)
      throw RemoteError(target.shown + " does not lead to its next page: name the files by a brace range");
  }
  std::ranges::sort(matches);
  return matches;
}

}  // namespace stoker::daemon

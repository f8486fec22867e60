#include "daemon/remote/aws/s3_listing.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "daemon/remote/aws/s3_xml.hpp"
#include "daemon/remote/listing_page.hpp"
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
    target.url =
        concat(bucket_url, "?", token.empty() ? "" : "continuation-token=" + percent_encoded(token) + "&",
               one_folder ? "delimiter=%2F&" : "", "list-type=2&prefix=", percent_encoded(prefix));
    const std::string body = fetch_listing_page(client, target, matches.size(), reporter).body;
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

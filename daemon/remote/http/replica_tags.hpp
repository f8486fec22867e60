#pragma once

#include <map>
#include <optional>
#include <string>

#include "daemon/cache/store.hpp"
#include "daemon/remote/http/http_client.hpp"

namespace stoker::daemon {

/// A site may be served by *replicas* that give the same object different tags. An index belongs to the tags
/// that its loader found first, so a later loader that found others would read all the objects again.
///
/// Once a site is known to have such replicas, this class keeps the first tags in the cache directory, so
/// that later loaders can look for the replicas that have them. Each thread needs its own ReplicaTags.
class ReplicaTags {
 public:
  /// Returns whether the site of this URL is known to have such replicas.
  bool has_replicas(const std::string& url) { return store_for(url).has_value(); }
  /// Returns whether an earlier loader found an object of this size at the URL, but with another tag.
  bool prefers_other_tag(const std::string& url, const Version& found);

  /// Notes the version that this process will expect of the URL.
  void note_version(const std::string& url, const Version& version);
  /// Notes that the URL has given the expected tag again after another one.
  void note_replicas(const std::string& url);

 private:
  std::optional<Store>& store_for(const std::string& url);

  std::map<std::string, std::optional<Store>> stores_;  ///< A site has a store only if it has replicas.
};

}  // namespace stoker::daemon

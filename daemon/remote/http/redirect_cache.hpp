#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

namespace stoker::daemon {

/// The URL to which the requests for an object were redirected.
struct Redirect {
  std::string url;
  std::string linked_tag;  ///< The object's tag, if the Hub's redirect gave one.
  bool any_range = false;  ///< Whether the URL is known to serve every range.
};

/// Remembers redirects, by the URL that was redirected. Any thread may call it.
class RedirectCache {
 public:
  /// Returns the cache that all clients of this process share, and that a forked process starts with.
  static RedirectCache& shared();

  std::optional<Redirect> find(const std::string& url);
  /// If the cache is full, this drops the redirect that was added first.
  void add(const std::string& url, Redirect redirect);
  /// Drops the redirect of `url`, unless it has been replaced by one that does not lead to `failed_url`.
  void forget(const std::string& url, const std::string& failed_url);

  /// Notes that the site's redirects may be valid only for the range that was sent. From then on, the cache
  /// keeps only those of its redirects that are valid for any range.
  void note_tied_ranges(const std::string& site);
  bool ties_ranges(const std::string& site);

 private:
  using Entries = std::list<std::pair<std::string, Redirect>>;

  [[nodiscard]] bool is_usable(const std::string& url, const Redirect& redirect) const;
  void erase(const std::string& url);

  std::mutex mutex_;
  Entries oldest_first_;
  std::unordered_map<std::string, Entries::iterator> by_url_;
  std::set<std::string> tying_sites_;
};

}  // namespace stoker::daemon

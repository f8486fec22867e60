#include "daemon/remote/http/redirect_cache.hpp"

#include "daemon/remote/url.hpp"

namespace stoker::daemon {
namespace {

/// Signed URLs take up to 2 KiB, so a stream of any number of shards keeps about 32 MiB at most.
constexpr std::size_t kMostRedirectsKept = 16384;

}  // namespace

RedirectCache& RedirectCache::shared() {
  static RedirectCache cache;
  return cache;
}

std::optional<Redirect> RedirectCache::find(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_url_.find(url);
  if (found == by_url_.end() || !is_usable(url, found->second->second)) return std::nullopt;
  return found->second->second;
}

void RedirectCache::add(const std::string& url, Redirect redirect) {
  const std::scoped_lock lock(mutex_);
  if (!is_usable(url, redirect)) return;
  erase(url);
  if (by_url_.size() >= kMostRedirectsKept) erase(oldest_first_.front().first);
  by_url_[url] = oldest_first_.emplace(oldest_first_.end(), url, std::move(redirect));
}

void RedirectCache::forget(const std::string& url, const std::string& failed_url) {
  const std::scoped_lock lock(mutex_);
  const auto found = by_url_.find(url);
  if (found != by_url_.end() && found->second->second.url == failed_url) erase(url);
}

void RedirectCache::note_tied_ranges(const std::string& site) {
  const std::scoped_lock lock(mutex_);
  tying_sites_.insert(site);
}

bool RedirectCache::ties_ranges(const std::string& site) {
  const std::scoped_lock lock(mutex_);
  return tying_sites_.contains(site);
}

bool RedirectCache::is_usable(const std::string& url, const Redirect& redirect) const {
  return redirect.any_range || !tying_sites_.contains(site_of(url));
}

void RedirectCache::erase(const std::string& url) {
  if (const auto node = by_url_.extract(url)) oldest_first_.erase(node.mapped());
}

}  // namespace stoker::daemon

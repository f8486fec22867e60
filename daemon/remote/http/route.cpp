#include "daemon/remote/http/route.hpp"

namespace stoker::daemon {
namespace {

constexpr int kMaxRedirects = 10;
/// After this many refusals, the server's URLs may each work only once, so a route gets one of its own.
constexpr int kMaxRefusedRemembered = 2;

}  // namespace

Route::Route(const Target& target, bool has_range, std::set<std::string>& resolving)
    : target_(target), site_(site_of(target.url)), has_range_(has_range), resolving_(resolving) {}

bool Route::choose() {
  if (chosen_) return true;
  current_ = {target_.url, ""};
  redirects_ = 0;
  remembered_ = false;
  if (has_range_ && refused_remembered_ < kMaxRefusedRemembered && !resolving_failed_) {
    RedirectCache& cache = RedirectCache::shared();
    if (std::optional<Redirect> known = cache.find(target_.url)) {
      current_ = *std::move(known);
      remembered_ = true;
    } else if (target_.hub || cache.ties_ranges(site_)) {
      resolves_ = resolving_.insert(target_.url).second;
      if (!resolves_) return false;
    }
  }
  chosen_ = true;
  return true;
}

std::string Route::tag_of(const ReplyHead& head) const {
  // The Hub's tag is a hash of the content, while each of its download servers may have ETags of its own.
  if (!current_.linked_tag.empty()) return current_.linked_tag;
  return std::string(target_.hub && !head.linked_etag.empty() ? head.linked_etag : head.tag());
}

std::optional<std::string_view> Route::follow(const std::string& location, const ReplyHead& head) {
  const std::string site = site_of(location);
  if (++redirects_ > kMaxRedirects) return "it is redirected in a circle";
  if (!site.starts_with("https://") && !(site.starts_with("http://") && url().starts_with("http://")))
    return "it is redirected to an address that is not https://";
  if (target_.hub && !head.linked_etag.empty()) current_.linked_tag = head.linked_etag;
  current_.url = location;
  current_.any_range = false;
  if (resolves_ && !on_own_site()) remember_resolved_url();
  return std::nullopt;
}

void Route::remember_resolved_url() {
  current_.any_range = true;
  RedirectCache::shared().add(target_.url, current_);
  end_resolving();
}

bool Route::note_refusal() {
  if (remembered_) {
    ++refused_remembered_;
    RedirectCache::shared().note_tied_ranges(site_);
    return true;
  }
  // The server may need the range in order to sign a URL.
  return current_.any_range && redirects_ > 0 && !std::exchange(resolving_failed_, true);
}

void Route::restart() {
  RedirectCache::shared().forget(target_.url, url());
  end_resolving();
  chosen_ = false;
}

void Route::note_success() {
  if (!has_range_ || redirects_ == 0 || current_.any_range) return;
  // Where resolving does not work, the only URLs to remember are those that were got with a range.
  current_.any_range = resolving_failed_;
  RedirectCache::shared().add(target_.url, current_);
}

void Route::end_resolving() {
  if (std::exchange(resolves_, false)) resolving_.erase(target_.url);
}

}  // namespace stoker::daemon

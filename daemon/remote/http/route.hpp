#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "daemon/remote/http/redirect_cache.hpp"
#include "daemon/remote/reply.hpp"
#include "daemon/remote/target.hpp"

namespace stoker::daemon {

/// Decides to which URL each attempt of a request goes. It follows redirects, and reuses those of other
/// requests.
///
/// Some servers sign a redirect for just the range that was asked for. There, a route first *resolves* the
/// target: it asks for no range, which gets a URL that serves all ranges. The Hub is known to be such a
/// server, and any other is taken for one once it has refused a remembered URL.
class Route {
 public:
  /// `resolving` lists the URLs that the routes of one client are resolving, so that each is resolved only
  /// once. Both it and the target must outlive the route.
  Route(const Target& target, bool has_range, std::set<std::string>& resolving);
  Route(const Route&) = delete;
  Route& operator=(const Route&) = delete;
  ~Route() { end_resolving(); }

  /// Chooses the next attempt's URL. Returns false if the attempt must wait while another route resolves.
  bool choose();
  [[nodiscard]] const std::string& url() const { return current_.url; }
  /// Returns whether the URL is on the target's own site, which alone may get its credentials.
  [[nodiscard]] bool on_own_site() const { return site_of(url()) == site_; }
  /// Returns whether the attempt must ask for no range, and expects a redirect.
  [[nodiscard]] bool resolves() const { return resolves_; }
  /// Returns the tag of the object that this reply holds.
  [[nodiscard]] std::string tag_of(const ReplyHead& head) const;

  /// Goes on to a redirect's location. Returns the reason if that is not allowed.
  std::optional<std::string_view> follow(const std::string& location, const ReplyHead& head);
  /// Ends resolving at the current URL, to which the next attempt sends its range.
  void remember_resolved_url();
  /// Notes that the URL has refused the request. Returns whether starting again from the target may help.
  bool note_refusal();
  /// Forgets the current URL, so that the next attempt starts again from the target.
  void restart();
  /// Notes that the URL has served the request.
  void note_success();

 private:
  void end_resolving();

  const Target& target_;
  const std::string site_;
  const bool has_range_;
  std::set<std::string>& resolving_;
  Redirect current_;
  bool chosen_ = false;
  bool resolves_ = false;
  bool remembered_ = false;  ///< Whether the URL came from another request, and so may have expired.
  int redirects_ = 0;
  int refused_remembered_ = 0;  ///< The number of remembered URLs that have refused the request.
  /// Whether a URL that this route had just resolved has refused the request.
  bool resolving_failed_ = false;
};

}  // namespace stoker::daemon

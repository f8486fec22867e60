#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/remote/http/http_session.hpp"
#include "daemon/remote/reply.hpp"

namespace stoker::daemon {

/// Gives the attempts of one request their credentials for S3 or the Hub.
class Authenticator {
 public:
  using State = KeyRenewer::Answer::State;

  /// Both arguments must outlive the authenticator.
  Authenticator(const Target& target, HttpSession& session) : target_(target), session_(session) {}

  /// Gets the keys for the next attempt, and never blocks.
  State prepare();
  /// Returns why prepare() has no keys.
  [[nodiscard]] std::string problem() const;
  /// Returns the header lines for an attempt at a URL on the target's own site.
  [[nodiscard]] std::vector<std::string> headers(std::string_view url) const;

  /// Notes that the target's site has refused the attempt. Returns whether other keys, or a new signature,
  /// may succeed.
  bool note_refusal(const ReplyHead& head, std::string_view body);
  void note_progress() { refusals_ = 0; }

 private:
  const Target& target_;
  HttpSession& session_;
  std::shared_ptr<const AwsKeys> keys_;
  WallTime prepared_at_{};
  int refusals_ = 0;
};

}  // namespace stoker::daemon

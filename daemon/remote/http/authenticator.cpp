#include "daemon/remote/http/authenticator.hpp"

#include "daemon/remote/aws/s3_xml.hpp"
#include "daemon/remote/aws/signature.hpp"
#include "daemon/remote/settings.hpp"

namespace stoker::daemon {
namespace {

/// With the pauses between attempts, this gives new keys a few seconds to become valid.
constexpr int kMaxKeyRefusals = 6;

/// Servers other than AWS may forget expired keys, and then say that they do not know them.
bool means_expired_keys(const std::string& code) {
  return code == "ExpiredToken" || code == "TokenRefreshRequired" || code == "InvalidToken" ||
         code == "InvalidTokenId" || code == "InvalidAccessKeyId";
}

}  // namespace

Authenticator::State Authenticator::prepare() {
  if (!target_.aws) return State::ready;
  const std::shared_ptr<KeyRenewer>& renewer = target_.aws->renewer;
  const KeyRenewer::Answer answer = renewer ? renewer->poll(session_.timeout, session_.key_lookups[renewer])
                                            : KeyRenewer::Answer{State::ready, target_.aws->fixed_keys};
  keys_ = answer.keys;
  prepared_at_ = std::chrono::system_clock::now();
  return answer.state;
}

std::string Authenticator::problem() const {
  const KeyRenewer& renewer = *target_.aws->renewer;
  return first_given({renewer.problem(), renewer.name() + " has not answered"});
}

std::vector<std::string> Authenticator::headers(std::string_view url) const {
  if (keys_) return s3_signature_headers(url, *target_.aws, *keys_, std::time(nullptr));
  if (target_.hub && !target_.hub->token.empty()) return {"Authorization: Bearer " + target_.hub->token};
  return {};
}

bool Authenticator::note_refusal(const ReplyHead& head, std::string_view body) {
  if (!target_.aws) return false;
  // An attempt is sent only while its client runs, which may be long after it was signed.
  const bool sent_late = std::chrono::system_clock::now() - prepared_at_ > std::chrono::minutes(1);
  if (sent_late && s3_error_code(body) == "RequestTimeTooSkewed") return true;
  if (!target_.aws->renewer) return false;
  if (head.status != 400 && head.status != 401 && head.status != 403) return false;
  return ++refusals_ <= kMaxKeyRefusals &&
         target_.aws->renewer->note_refusal(keys_, means_expired_keys(s3_error_code(body)));
}

}  // namespace stoker::daemon

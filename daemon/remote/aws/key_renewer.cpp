#include "daemon/remote/aws/key_renewer.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace stoker::daemon {
namespace {

using common::Seconds;

/// An instance's next keys are ready five minutes before its last ones expire.
constexpr Seconds kRenewalMargin(300);
/// Keys are not used so late that they could expire on the way to the server.
constexpr Seconds kUseMargin(10);
/// A renewal that hangs is replaced after this long. The first lookup may take longer, to let a user log in.
constexpr Seconds kLongestRenewal(60);
constexpr Seconds kShortestLookupPause(0.1);
constexpr Seconds kLongestLookupPause(10);

WallTime wall_time() { return std::chrono::system_clock::now(); }

}  // namespace

std::shared_ptr<KeyRenewer> KeyRenewer::of(const KeySource& source) {
  static std::mutex mutex;
  static std::vector<std::shared_ptr<KeyRenewer>> renewers;
  const std::scoped_lock lock(mutex);
  const auto found =
      std::ranges::find_if(renewers, [&](const auto& each) { return each->source_ == source; });
  return found != renewers.end() ? *found : renewers.emplace_back(std::make_shared<KeyRenewer>(source));
}

KeyRenewer::Answer KeyRenewer::poll(Seconds timeout, std::shared_ptr<KeyLookup>& held) {
  const std::scoped_lock lock(mutex_);
  held = lookup_.lock();
  if (!held && wanted_ && !gave_up_ && wall_time() >= renew_at_ &&
      common::Clock::now() - last_lookup_end_ >= pause_)
    lookup_ = held =
        std::make_shared<KeyLookup>(source_, keys_ ? std::min(timeout, kLongestRenewal) : timeout);
  if (auto result = held ? held->poll() : std::nullopt) record_result(*std::move(result));
  if (wall_time() < usable_until_) return {Answer::State::ready, keys_};
  if (!wanted_ || (gave_up_ && source_.on_demand)) return {Answer::State::ready};
  return {gave_up_ ? Answer::State::failed : Answer::State::waiting};
}

void KeyRenewer::record_result(KeyLookup::Result result) {
  lookup_.reset();
  const WallTime now = wall_time();
  const WallTime expiry = result.keys ? result.keys->expiry.value_or(WallTime::max()) : now;
  if (expiry > now) {
    keys_ = std::make_shared<AwsKeys>(*std::move(result.keys));
    renew_at_ = expiry - std::min(kRenewalMargin, (expiry - now) / 2);
    usable_until_ = expiry - std::min(kUseMargin, (expiry - now) / 8);
    failures_ = 0;
    problem_.clear();
  } else {
    problem_ = result.keys
                   ? name() + " gives keys that have expired: log in again, or set this machine's clock"
                   : std::move(result.error);
    ++failures_;
    // A source that has never worked is probably set up wrongly. One that has worked may recover.
    gave_up_ = !keys_ && (result.permanent || failures_ > 1);
  }
  last_lookup_end_ = common::Clock::now();
  pause_ = std::min(kShortestLookupPause * std::exp2(std::min(failures_, 16)), kLongestLookupPause);
}

bool KeyRenewer::note_refusal(const std::shared_ptr<const AwsKeys>& keys, bool as_expired) {
  const std::scoped_lock lock(mutex_);
  wanted_ = true;
  if (gave_up_) return false;
  if (!keys || keys != keys_) return true;
  if (as_expired) renew_at_ = usable_until_ = {};
  return wall_time() >= usable_until_;
}

std::string KeyRenewer::problem() const {
  const std::scoped_lock lock(mutex_);
  return problem_;
}

}  // namespace stoker::daemon

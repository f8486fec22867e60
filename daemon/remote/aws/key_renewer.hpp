#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "daemon/remote/aws/key_lookup.hpp"

namespace stoker::daemon {

/// Keeps the current keys of a source, and renews them before they expire. Any thread may call it, and one
/// lookup serves them all. It has no thread, and makes progress only when poll() is called. A forked process
/// starts with its parent's keys, and then renews them for itself.
class KeyRenewer {
 public:
  struct Answer {
    enum class State : char { ready, waiting, failed };

    State state;
    std::shared_ptr<const AwsKeys> keys{};  ///< If they are ready but null, requests go unsigned.
  };

  /// Returns this process's one renewer for the source.
  static std::shared_ptr<KeyRenewer> of(const KeySource& source);
  explicit KeyRenewer(KeySource source) : source_(std::move(source)), wanted_(!source_.on_demand) {}

  /// Returns the keys for a request, and never blocks. A lookup that is under way lasts only while some
  /// caller keeps it in `held`, so none is left running once the callers are gone.
  Answer poll(common::Seconds timeout, std::shared_ptr<KeyLookup>& held);

  /// Notes that a server has refused a request that had these keys, or that was unsigned if they are null.
  /// `as_expired` says whether the server blamed their age. Returns whether other keys may succeed.
  bool note_refusal(const std::shared_ptr<const AwsKeys>& keys, bool as_expired);

  [[nodiscard]] const std::string& name() const { return source_.name; }
  /// Returns why the last lookup failed. The result is empty if it succeeded, or if none has ended.
  [[nodiscard]] std::string problem() const;

 private:
  void record_result(KeyLookup::Result result);

  KeySource source_;
  mutable std::mutex mutex_;  ///< It guards all later members, and the lookup.
  bool wanted_;  ///< For a source that is on demand, it is false until a server has refused a request.
  std::shared_ptr<const AwsKeys> keys_;
  WallTime renew_at_{};
  WallTime usable_until_{};
  std::weak_ptr<KeyLookup> lookup_;
  common::Clock::time_point last_lookup_end_{};
  common::Seconds pause_{};  ///< The least time between the last lookup and the next.
  int failures_ = 0;         ///< The failed lookups since the last keys.
  std::string problem_;
  bool gave_up_ = false;
};

}  // namespace stoker::daemon

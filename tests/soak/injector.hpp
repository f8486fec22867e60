#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "common/random.hpp"
#include "tests/soak/cache_disk.hpp"
#include "tests/soak/clients.hpp"
#include "tests/soak/descendants.hpp"

namespace stoker::soak {

enum class Victim : std::uint8_t {
  worker,          ///< This includes a stream's reader.
  queue_template,  ///< This includes a snapshot.
  helper,
  daemon,
  client,
  member,  ///< A second process that shares a client's queue.
  server,
  cache,
};

enum class Action : std::uint8_t {
  kill,
  pause,  ///< Send SIGSTOP, and then SIGCONT at the end of the burst.
  stall,  ///< Stop the process for longer than the timeout.
  interrupt,
  terminate,
  misbehave,  ///< Send SIGUSR1, after which the server spoils its next few replies.
  clear,
  fill,
};

struct Fault {
  std::string_view name;
  Victim victim;
  Action action;
  std::uint64_t weight;
};

/// Stalls are rare because each costs a whole timeout.
inline constexpr std::array<Fault, 22> kFaults{{
    {"SIGKILL of a worker", Victim::worker, Action::kill, 420},
    {"SIGKILL of a template", Victim::queue_template, Action::kill, 80},
    {"SIGKILL of the daemon", Victim::daemon, Action::kill, 60},
    {"SIGKILL of a client", Victim::client, Action::kill, 100},
    {"SIGSTOP and SIGCONT of a worker", Victim::worker, Action::pause, 150},
    {"SIGSTOP and SIGCONT of a template", Victim::queue_template, Action::pause, 50},
    {"SIGSTOP and SIGCONT of the daemon", Victim::daemon, Action::pause, 65},
    {"SIGSTOP and SIGCONT of a client", Victim::client, Action::pause, 70},
    {"SIGSTOP of a worker, left to the timeout", Victim::worker, Action::stall, 4},
    {"SIGSTOP of the daemon, past the timeout", Victim::daemon, Action::stall, 1},
    {"SIGINT of a client, which reads on", Victim::client, Action::interrupt, 150},
    {"SIGTERM of a client, which saves its state", Victim::client, Action::terminate, 40},
    {"SIGKILL of a helper", Victim::helper, Action::kill, 80},
    {"SIGSTOP and SIGCONT of a helper", Victim::helper, Action::pause, 50},
    {"SIGKILL of a shared queue's member", Victim::member, Action::kill, 40},
    {"SIGSTOP and SIGCONT of a shared queue's member", Victim::member, Action::pause, 80},
    {"SIGKILL of the server", Victim::server, Action::kill, 60},
    {"SIGSTOP and SIGCONT of the server", Victim::server, Action::pause, 60},
    {"SIGSTOP of the server, past the timeout", Victim::server, Action::stall, 2},
    {"spoilt replies from the server", Victim::server, Action::misbehave, 150},
    {"deletion of the cache directory", Victim::cache, Action::clear, 50},
    {"filling of the cache's disk", Victim::cache, Action::fill, 30},
}};

/// Signals the run's processes. The seed sets the faults and their order, but not what they interrupt.
class Injector {
 public:
  Injector(Clients& clients, const CacheDisk& disk, std::uint64_t seed)
      : clients_(clients), disk_(disk), draws_(seed) {}

  /// Injects the faults in bursts, so that some arrive while others are being healed. After each burst it
  /// waits for every stream to advance, and throws if one does not. `spared` may be stopped, but is never
  /// killed.
  void inject(std::uint64_t faults, std::optional<Victim> spared);

  /// Returns how often each of kFaults was delivered.
  [[nodiscard]] const std::array<std::uint64_t, kFaults.size()>& counts() const { return counts_; }

 private:
  /// Returns whether the fault can be delivered in this run.
  [[nodiscard]] bool applies(const Fault& fault, std::optional<Victim> spared) const;
  std::size_t choose(std::optional<Victim> spared);
  /// Returns false if there is no such victim at the moment.
  bool deliver(const Fault& fault, std::uint64_t pick);
  bool signal_process(const Fault& fault, std::uint64_t pick);
  /// Returns the processes that have this role, and notes all roles that it sees.
  std::vector<Descendant> find(Victim role);
  void end_pauses();
  void end_burst();

  Clients& clients_;
  const CacheDisk& disk_;
  std::set<Victim> roles_seen_{Victim::worker, Victim::cache};
  common::Draws draws_;
  std::array<std::uint64_t, kFaults.size()> counts_{};
  std::vector<Descendant> paused_;
  std::vector<Descendant> stalled_;  ///< Workers that the supervisor must kill.
  /// The processes killed in this burst. They may not have died yet, and must not count twice.
  std::vector<int> killed_;
};

}  // namespace stoker::soak

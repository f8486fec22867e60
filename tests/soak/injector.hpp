#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "common/random.hpp"
#include "tests/soak/clients.hpp"
#include "tests/soak/descendants.hpp"

namespace stoker::soak {

enum class Victim : std::uint8_t { worker, queue_template, daemon, client };

enum class Action : std::uint8_t {
  kill,
  pause,  ///< Send SIGSTOP, and then SIGCONT at the end of the burst.
  stall,  ///< Stop the process for longer than the timeout.
};

struct Fault {
  std::string_view name;
  Victim victim;
  Action action;
  std::uint64_t weight;
};

/// Stalls are rare because each costs a whole timeout.
inline constexpr std::array<Fault, 10> kFaults{{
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
}};

/// Signals the run's processes. The seed sets the faults and their order, but not what they interrupt.
class Injector {
 public:
  Injector(Clients& clients, std::uint64_t seed) : clients_(clients), draws_(seed) {}

  /// Injects the faults in bursts, so that some arrive while others are being healed. After each burst it
  /// waits for every stream to advance, and throws if one does not. `spared` may be stopped, but is never
  /// killed.
  void inject(std::uint64_t faults, std::optional<Victim> spared);

  /// Returns how often each of kFaults was delivered.
  [[nodiscard]] const std::array<std::uint64_t, kFaults.size()>& counts() const { return counts_; }

 private:
  std::size_t choose(std::optional<Victim> spared);
  /// Returns false if there is no such victim at the moment.
  bool deliver(const Fault& fault, std::uint64_t pick);
  void end_burst();

  Clients& clients_;
  common::Draws draws_;
  std::array<std::uint64_t, kFaults.size()> counts_{};
  std::vector<Descendant> paused_;
  std::vector<Descendant> stalled_;  ///< Workers that the supervisor must kill.
  /// The processes killed in this burst. They may not have died yet, and must not count twice.
  std::vector<int> killed_;
};

}  // namespace stoker::soak

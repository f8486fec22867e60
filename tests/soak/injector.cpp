#include "tests/soak/injector.hpp"

#include <algorithm>
#include <csignal>
#include <map>
#include <thread>

#include "proto/text.hpp"

namespace stoker::soak {
namespace {

/// This is more batches than any ring holds, so some of them must have been filled after the burst.
constexpr std::uint64_t kProofOfLife = 8;

bool contains(const std::vector<int>& pids, int pid) {
  return std::find(pids.begin(), pids.end(), pid) != pids.end();
}

std::optional<Victim> role_of(const Descendant& descendant, const std::vector<int>& clients) {
  if (contains(clients, descendant.pid())) return Victim::client;
  if (descendant.is_daemon()) return Victim::daemon;
  static const std::map<std::string, Victim> kRoles{{"stoker-worker", Victim::worker},
                                                    {"stoker-reader", Victim::worker},
                                                    {"stoker-template", Victim::queue_template},
                                                    {"stoker-snapshot", Victim::queue_template},
                                                    {"stoker-helper", Victim::helper},
                                                    {"soak-member", Victim::member},
                                                    {"soak-server", Victim::server}};
  const auto role = kRoles.find(descendant.name());
  return role == kRoles.end() ? std::nullopt : std::optional(role->second);
}

int signal_for(Action action) {
  if (action == Action::kill) return SIGKILL;
  if (action == Action::interrupt) return SIGINT;
  return action == Action::misbehave ? SIGUSR1 : SIGSTOP;
}

}  // namespace

void Injector::inject(std::uint64_t faults, std::optional<Victim> spared) {
  for (std::uint64_t done = 1; done <= faults; ++done) {
    const std::size_t kind = choose(spared);
    const Fault& fault = kFaults.at(kind);
    const std::uint64_t pick = draws_.bits();
    const bool struck = test::eventually([&] {
      if (deliver(fault, pick)) return true;
      // A paused process may be what keeps a victim from being started.
      end_pauses();
      return false;
    });
    if (!struck) end_burst();
    if (!struck) throw std::runtime_error(proto::concat("no process is there for a ", fault.name));
    ++counts_.at(kind);
    std::this_thread::sleep_for(std::chrono::microseconds(draws_.below(3000)));
    if (draws_.below(4) == 0 || done == faults) end_burst();
  }
}

bool Injector::applies(const Fault& fault, std::optional<Victim> spared) const {
  if (!roles_seen_.contains(fault.victim)) return false;
  if (fault.action == Action::fill) return disk_.can_be_filled();
  const bool terminates = fault.action == Action::terminate;
  if ((terminates || fault.action == Action::interrupt) && !clients_.trainers().handle_signals())
    return false;
  return fault.victim != spared || (fault.action != Action::kill && !terminates);
}

std::size_t Injector::choose(std::optional<Victim> spared) {
  std::uint64_t total = 0;
  for (const Fault& fault : kFaults) total += fault.weight;
  for (;;) {
    std::size_t kind = 0;
    for (std::uint64_t rest = draws_.below(total); rest >= kFaults.at(kind).weight; ++kind)
      rest -= kFaults.at(kind).weight;
    if (applies(kFaults.at(kind), spared)) return kind;
  }
}

bool Injector::deliver(const Fault& fault, std::uint64_t pick) {
  if (fault.action == Action::clear) {
    disk_.clear();
  } else if (fault.action == Action::fill) {
    // An empty cache on a full disk makes every open fail to write.
    if (pick % 2 == 0) disk_.clear();
    disk_.fill();
  } else if (fault.action == Action::terminate) {
    // The client closes its loader before it exits, and a paused process would hold that up.
    end_pauses();
    clients_.replace(pick % clients_.size(), SIGTERM);
  } else if (fault.victim == Victim::client && fault.action == Action::kill) {
    clients_.replace(pick % clients_.size(), SIGKILL);
  } else {
    return signal_process(fault, pick);
  }
  return true;
}

std::vector<Descendant> Injector::find(Victim role) {
  const std::vector<int> clients = clients_.pids();
  std::vector<Descendant> found;
  for (Descendant& descendant : descendants(clients)) {
    const std::optional<Victim> its_role = role_of(descendant, clients);
    if (its_role) roles_seen_.insert(*its_role);
    if (its_role == role) found.push_back(std::move(descendant));
  }
  return found;
}

bool Injector::signal_process(const Fault& fault, std::uint64_t pick) {
  std::vector<Descendant> victims = find(fault.victim);
  std::erase_if(victims, [&](const Descendant& descendant) {
    // The SIGCONT that ends a pause would end a stall too.
    const bool stalled = std::ranges::count(stalled_, descendant.pid(), &Descendant::pid) > 0;
    return contains(killed_, descendant.pid()) || (stalled && fault.action == Action::pause);
  });
  if (victims.empty()) return false;
  Descendant& victim = victims[pick % victims.size()];
  if (!victim.signal(signal_for(fault.action))) return false;
  if (fault.action == Action::kill) {
    killed_.push_back(victim.pid());
  } else if (fault.action == Action::pause) {
    paused_.push_back(std::move(victim));
  } else if (fault.action == Action::stall && fault.victim != Victim::worker) {
    std::this_thread::sleep_for(kTimeout * 1.5);
    victim.signal(SIGCONT);
  } else if (fault.action == Action::stall) {
    std::erase_if(paused_, [&](const Descendant& descendant) { return descendant.pid() == victim.pid(); });
    stalled_.push_back(std::move(victim));
  }
  return true;
}

void Injector::end_pauses() {
  for (const Descendant& descendant : std::exchange(paused_, {})) descendant.signal(SIGCONT);
}

void Injector::end_burst() {
  end_pauses();
  killed_.clear();
  for (const Descendant& worker : std::exchange(stalled_, {})) {
    if (!test::eventually([&] { return test::gone(worker.pid()) || !worker.signal(0); }))
      throw std::runtime_error(proto::concat("the stopped worker ", worker.pid(), " is never killed"));
  }
  clients_.await_batches(kProofOfLife);
}

}  // namespace stoker::soak

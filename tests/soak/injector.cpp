#include "tests/soak/injector.hpp"

#include <algorithm>
#include <csignal>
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
  if (descendant.name() == "stoker-template") return Victim::queue_template;
  if (descendant.name() == "stoker-worker") return Victim::worker;
  return std::nullopt;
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
      for (const Descendant& descendant : std::exchange(paused_, {})) descendant.signal(SIGCONT);
      return false;
    });
    if (!struck) end_burst();
    if (!struck) throw std::runtime_error(proto::concat("no process is there for a ", fault.name));
    ++counts_.at(kind);
    std::this_thread::sleep_for(std::chrono::microseconds(draws_.below(3000)));
    if (draws_.below(4) == 0 || done == faults) end_burst();
  }
}

std::size_t Injector::choose(std::optional<Victim> spared) {
  std::uint64_t total = 0;
  for (const Fault& fault : kFaults) total += fault.weight;
  for (;;) {
    std::size_t kind = 0;
    for (std::uint64_t rest = draws_.below(total); rest >= kFaults.at(kind).weight; ++kind)
      rest -= kFaults.at(kind).weight;
    if (kFaults.at(kind).action != Action::kill || kFaults.at(kind).victim != spared) return kind;
  }
}

bool Injector::deliver(const Fault& fault, std::uint64_t pick) {
  if (fault.victim == Victim::client && fault.action == Action::kill) {
    clients_.replace(pick % clients_.size());
    return true;
  }
  const std::vector<int> clients = clients_.pids();
  std::vector<Descendant> victims = descendants(clients);
  std::erase_if(victims, [&](const Descendant& descendant) {
    // The SIGCONT that ends a pause would end a stall too.
    const bool stalled = std::ranges::count(stalled_, descendant.pid(), &Descendant::pid) > 0;
    return role_of(descendant, clients) != fault.victim || contains(killed_, descendant.pid()) ||
           (stalled && fault.action == Action::pause);
  });
  if (victims.empty()) return false;
  Descendant& victim = victims[pick % victims.size()];
  if (!victim.signal(fault.action == Action::kill ? SIGKILL : SIGSTOP)) return false;
  if (fault.action == Action::kill) {
    killed_.push_back(victim.pid());
  } else if (fault.action == Action::pause) {
    paused_.push_back(std::move(victim));
  } else if (fault.victim == Victim::daemon) {
    std::this_thread::sleep_for(kTimeout * 1.5);
    victim.signal(SIGCONT);
  } else {
    std::erase_if(paused_, [&](const Descendant& descendant) { return descendant.pid() == victim.pid(); });
    stalled_.push_back(std::move(victim));
  }
  return true;
}

void Injector::end_burst() {
  for (const Descendant& descendant : std::exchange(paused_, {})) descendant.signal(SIGCONT);
  killed_.clear();
  for (const Descendant& worker : std::exchange(stalled_, {})) {
    if (!test::eventually([&] { return test::gone(worker.pid()) || !worker.signal(0); }))
      throw std::runtime_error(proto::concat("the stopped worker ", worker.pid(), " is never killed"));
  }
  clients_.await_batches(kProofOfLife);
}

}  // namespace stoker::soak

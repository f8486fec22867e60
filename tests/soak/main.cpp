// Reads loaders while faults are injected at random. It checks that no byte is wrong, and that nothing hangs,
// leaks or is left behind. Usage: test_soak FAULTS [COMMAND...]
//
// Without a command, the trainers use the C++ client. Otherwise the command starts them.

#include <algorithm>
#include <charconv>
#include <csignal>
#include <iomanip>
#include <iostream>
#include <map>
#include <sstream>

#include "proto/text.hpp"
#include "tests/soak/injector.hpp"

namespace stoker::soak {
namespace {

namespace fs = std::filesystem;
using proto::concat;

/// A client maps an extent when it first uses the slot, and keeps those of the batches that it holds.
constexpr std::uint64_t kMappingSlack = 12;

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

/// Waits until the streams advance and the daemon has only their queues. Returns the daemon's pid.
int settle(const Clients& clients) {
  proto::Status status;
  const bool settled = test::eventually([&] {
    clients.await_batches(20);
    status = test::status();
    return status.queues.size() == clients.size() &&
           std::all_of(status.queues.begin(), status.queues.end(),
                       [](const proto::QueueStatus& queue) { return queue.state == "running"; });
  });
  require(settled, "the daemon keeps queues that no client reads");
  return status.pid;
}

/// Returns the median of each figure, since what a process holds varies as it works.
Footprint usual_footprint(const Clients& clients, int pid) {
  std::array<Footprint, 5> looks;
  for (Footprint& look : looks) {
    clients.await_batches(4);
    look = footprint_of(pid);
  }
  const auto median = [&](std::uint64_t Footprint::*figure) {
    std::sort(looks.begin(), looks.end(),
              [&](const auto& a, const auto& b) { return a.*figure < b.*figure; });
    return looks[looks.size() / 2].*figure;
  };
  return {median(&Footprint::descriptors), median(&Footprint::ring_mappings), median(&Footprint::memory)};
}

/// Injects faults that never kill `spared`, and checks that it holds no more after all of them than after the
/// first few.
void check_for_growth(Injector& injector, const Clients& clients, Victim spared, std::uint64_t faults) {
  const std::uint64_t warm_up = faults / 5;
  injector.inject(warm_up, spared);
  std::map<std::string, int> watched{{"the daemon", settle(clients)}};
  if (spared == Victim::client) {
    watched.clear();
    for (std::size_t client = 0; client < clients.size(); ++client)
      watched[concat("client \"", clients.name(client), "\"")] = clients.pids().at(client);
  }
  const std::uint64_t slack = spared == Victim::client ? clients.trainers().memory_slack() : kMemorySlack;
  std::map<int, Footprint> baselines;
  for (const auto& [name, pid] : watched) baselines[pid] = usual_footprint(clients, pid);

  injector.inject(faults - warm_up, spared);
  settle(clients);
  for (const auto& each : watched) {
    const Footprint& before = baselines[each.second];
    require(!test::gone(each.second), each.first + " died by itself");
    Footprint after;
    const bool flat = test::eventually([&] {
      after = usual_footprint(clients, each.second);
      return after.descriptors <= before.descriptors + clients.trainers().descriptor_slack() &&
             after.ring_mappings <= before.ring_mappings + kMappingSlack &&
             after.memory <= before.memory + slack;
    });
    std::cout << each.first << " over " << faults - warm_up << " faults: descriptors " << before.descriptors
              << " to " << after.descriptors << ", ring mappings " << before.ring_mappings << " to "
              << after.ring_mappings << ", private KiB " << before.memory / 1024 << " to "
              << after.memory / 1024 << std::endl;
    require(flat, each.first + " grows");
  }
}

void check_nothing_is_left(Clients& clients) {
  const int daemon = settle(clients);
  clients.kill_all();
  std::vector<Descendant> left;
  test::eventually([&] { return (left = descendants({})).size() <= 1; });
  for (const Descendant& descendant : left)
    require(descendant.pid() == daemon, concat(descendant.name(), " (pid ", descendant.pid(), ") is left"));
  require(test::eventually([&] { return footprint_of(daemon).ring_mappings == 0; }),
          "the daemon keeps a ring");
  left.at(0).signal(SIGKILL);
  require(test::no_named_segment(), "a segment is left in /dev/shm");
}

void report(const Injector& injector, const Clients& clients, const fs::path& events) {
  const auto line = [](std::uint64_t count, const std::string_view what) {
    if (count > 0) std::cout << std::setw(9) << count << "  " << what << "\n";
  };
  for (std::size_t kind = 0; kind < kFaults.size(); ++kind)
    line(injector.counts().at(kind), kFaults.at(kind).name);
  std::map<std::string, std::uint64_t> counts;
  std::istringstream lines(common::read_file(events).value_or(""));
  for (std::string event; std::getline(lines, event);) ++counts[event];
  for (const auto& [event, count] : counts) line(count, event);
  for (std::size_t client = 0; client < clients.size(); ++client)
    line(clients.batches(client), concat("batches of \"", clients.name(client), "\" compared"));
}

void show_end_of(const fs::path& log) {
  const std::string text = common::read_file(log).value_or("");
  std::cerr << "The end of " << log.filename().string() << ":\n"
            << text.substr(text.size() - std::min<std::size_t>(text.size(), 3000)) << "\n";
}

void soak(const test::Sandbox& sandbox, const CacheDisk& disk, std::uint64_t faults,
          const std::vector<std::string>& command) {
  const std::uint64_t seed = test::random_seed();
  const Subreaper subreaper;
  Clients clients(command.empty() ? native_trainers(sandbox) : python_trainers(sandbox, command), sandbox,
                  seed);
  Injector injector(clients, disk, seed);
  if (!disk.can_be_filled()) std::cout << "Without a mount namespace, the cache's disk is never filled.\n";
  const common::Clock::time_point start = common::Clock::now();
  injector.inject(faults - faults / 3 * 2, std::nullopt);
  check_for_growth(injector, clients, Victim::daemon, faults / 3);
  check_for_growth(injector, clients, Victim::client, faults / 3);
  check_nothing_is_left(clients);
  report(injector, clients, sandbox / "events");
  std::cout << faults << " faults in " << std::fixed << std::setprecision(0)
            << common::Seconds(common::Clock::now() - start).count()
            << " s: no wrong byte, no hang, no growth, nothing left." << std::endl;
}

}  // namespace
}  // namespace stoker::soak

int main(int argc, char** argv) {
  const std::string_view word = argc >= 2 ? argv[1] : "";
  std::uint64_t faults = 0;
  if (std::from_chars(word.begin(), word.end(), faults).ptr != word.end() || faults < 100) {
    std::cerr << "usage: test_soak FAULTS [COMMAND...], with at least 100 faults" << std::endl;
    return 2;
  }
  const stoker::test::Sandbox sandbox;
  const stoker::soak::CacheDisk disk(sandbox);
  try {
    stoker::soak::soak(sandbox, disk, faults, {argv + 2, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    stoker::soak::show_end_of(sandbox / "disk/cache/stokerd.log");
    stoker::soak::show_end_of(sandbox / "trainers.log");
    std::cerr << "The soak failed: " << error.what() << std::endl;
    return 1;
  }
}

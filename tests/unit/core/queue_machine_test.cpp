#include "daemon/supervisor/queue_machine.hpp"

#include <csignal>
#include <limits>
#include <set>

#include "tests/support/catch.hpp"

namespace stoker::daemon {
namespace {

using common::Seconds;
using common::WorkerId;
using proto::Reason;
using State = QueueMachine::State;
using test::has;

/// A queue whose template is pid 100 and whose two workers will be 200 and 201.
struct World final : QueueEffects {
  explicit World(std::uint32_t restarts = 0, bool skip = false)
      : World({2, Seconds(100), Seconds(200), 9, restarts, skip}) {}
  explicit World(const QueueMachine::Settings& settings) : machine(settings, 100, *this) {}

  void start_worker(WorkerId worker) override { requested.push_back(worker); }
  void register_worker(WorkerId /*worker*/, int pid) override { admitted.insert(pid); }
  common::WorkerSnapshot snapshot_of(WorkerId worker) override { return records.at(worker); }
  common::GroupUsage usage_of(int /*pid*/) override { return usage; }
  bool ask_for_stack(WorkerId /*worker*/, int /*pid*/) override {
    stack = "line 7 in read";
    return true;
  }
  void clear_stack(WorkerId /*worker*/) override { stack.clear(); }
  std::string stack_of(WorkerId /*worker*/) override { return stack; }
  void kill_process(int pid) override { killed.insert(pid); }
  void free_claims(WorkerId worker) override { freed.push_back(worker); }
  bool mark_fatal(std::int64_t sample) override { return condemned.insert(sample).second; }
  std::uint64_t consumer_epoch() override { return epoch; }
  void announce_healing(const std::string& text, const proto::Restarts& /*restarts*/) override {
    healings.push_back(text);
  }
  void shut_down_ring() override { sealed = true; }
  void announce_open() override { announced = true; }
  void announce_death(const proto::Cause& cause) override { causes.push_back(cause); }
  void warn(const std::string& text) override { warnings.push_back(text); }

  void start() {
    machine.template_opened();
    machine.worker_started(0, 200);
    machine.worker_started(1, 201);
  }
  /// Worker 0 goes on working.
  void pass(int seconds) {
    for (int second = 0; second < seconds; ++second) {
      ++records[0].heartbeat;
      machine.tick(Seconds(1));
    }
  }

  QueueMachine machine;
  std::uint64_t epoch = 3;
  std::vector<WorkerId> freed;
  std::set<std::int64_t> condemned;
  std::vector<std::string> healings;
  std::array<common::WorkerSnapshot, 2> records{
      {{}, {.heartbeat = 1, .sample = 42, .name = "a/b.jpg", .epoch = 3, .step = 316}}};
  std::vector<WorkerId> requested;
  std::set<int> admitted;
  std::set<int> killed;
  std::vector<proto::Cause> causes;
  std::vector<std::string> warnings;
  std::string stack;
  common::GroupUsage usage;
  bool sealed = false;
  bool announced = false;
};

}  // namespace

TEST_CASE("a queue is announced once all its workers run") {
  World world;
  world.machine.template_opened();
  CHECK(world.requested == std::vector<WorkerId>{0, 1});
  world.machine.worker_started(0, 200);
  CHECK_FALSE(world.announced);
  world.machine.worker_started(1, 201);
  CHECK(world.announced);
  CHECK(world.admitted == std::set{200, 201});
}

TEST_CASE("the first death is the cause, and the queue is finished when all are reaped") {
  World world;
  world.start();
  CHECK_FALSE(world.machine.exited({.pid = 999}));
  CHECK(world.machine.exited({.pid = 201, .signal = SIGSEGV}));
  CHECK(world.killed == std::set{100, 200});
  CHECK(world.sealed);
  world.machine.exited({.pid = 200, .signal = SIGKILL});
  CHECK_FALSE(world.machine.finished());
  world.machine.exited({.pid = 100, .signal = SIGKILL});
  CHECK(world.machine.finished());
  REQUIRE(world.causes.size() == 1);
  CHECK_THAT(to_string(world.causes[0]), has("queue killed: worker 1 (pid 201) died of SIGSEGV on sample 42 "
                                             "(a/b.jpg)\n  epoch 3, step 316, seed 9."));
}

TEST_CASE("a clean exit is a death too, and only evidence makes one out of memory") {
  using Row = std::tuple<Exit, Reason, std::string>;
  for (const auto& [exit, reason, text] :
       {Row{{.pid = 200}, Reason::worker_died, "exited with code 0 between samples"},
        Row{{.pid = 201, .signal = SIGKILL}, Reason::worker_died, "died of SIGKILL"},
        Row{{.pid = 201, .signal = SIGKILL, .out_of_memory = true, .peak_memory = 3U << 30U},
            Reason::out_of_memory,
            "OOM killer, having used 3.0 GiB"}}) {
    World world;
    world.start();
    world.machine.exited(exit);
    CHECK(world.causes.at(0).reason == reason);
    CHECK_THAT(world.causes.at(0).message, has(text));
  }
}

TEST_CASE("a stall is warned of at a tenth of the timeout, once, and progress forgives it") {
  World world;
  world.start();
  world.pass(10);
  CHECK(world.warnings.empty());
  world.pass(90);
  REQUIRE(world.warnings.size() == 1);
  CHECK_THAT(world.warnings[0], has("has spent 10 s on sample 42 (a/b.jpg)") && has("\nline 7 in read"));
  ++world.records[1].heartbeat;
  world.pass(100);
  CHECK(world.machine.state() == State::running);
  world.pass(1);
  CHECK(world.causes.at(0).reason == Reason::timeout);
  CHECK(world.causes.at(0).sample == 42);
  CHECK(world.causes.at(0).traceback == "line 7 in read");
  CHECK(world.killed == std::set{100, 200, 201});
}

TEST_CASE("an open may take any time while it reports progress") {
  World world;
  for (int report = 0; report < 5; ++report) {
    world.pass(199);
    world.machine.template_progressed();
  }
  CHECK(world.machine.state() == State::opening);
  world.pass(200);
  CHECK_THAT(world.causes.at(0).message, has("opening the dataset made no progress for 200 s"));
}

TEST_CASE("without a timeout, a stall is warned of once with its stack, and never killed") {
  const Seconds never(std::numeric_limits<double>::infinity());
  World world({2, never, never});
  const bool opening = GENERATE(false, true);
  if (!opening) world.start();
  world.pass(29);
  CHECK(world.warnings.empty());
  world.pass(10000);
  REQUIRE(world.warnings.size() == 1);
  CHECK_THAT(world.warnings[0], has(opening ? "30 s opening the dataset" : "30 s on sample 42") &&
                                    has("there is no timeout") && has("line 7 in read"));
  CHECK(world.machine.live());
}

TEST_CASE("a start is killed at a short timeout only if it sleeps with nothing to show for it") {
  World world({.workers = 2, .timeout = Seconds(2), .open_timeout = Seconds(300), .python = true});
  const auto go_on = [&](const common::GroupUsage& each_second) {
    for (int second = 0; second < 20; ++second) {
      world.usage = {world.usage.bytes + each_second.bytes, world.usage.page_faults + each_second.page_faults,
                     world.usage.cpu_seconds + each_second.cpu_seconds, each_second.busy};
      world.pass(1);
    }
  };
  go_on({.bytes = 1, .cpu_seconds = 1});
  go_on({.page_faults = 1000, .cpu_seconds = 1});
  CHECK(world.warnings.empty());
  SECTION("it computes with no progress") { go_on({.cpu_seconds = 1}); }
  SECTION("it sleeps between reads") { go_on({.bytes = 1}); }
  SECTION("it sleeps between allocations") { go_on({.page_faults = 1000}); }
  REQUIRE(world.warnings.size() == 1);
  // The rule for a start that takes long in all would have waited for 60 s.
  CHECK_THAT(world.warnings[0], has("has spent 4"));
  // It waits for a CPU or a disk.
  go_on({.busy = true});
  CHECK(world.machine.live());
  // It polls.
  go_on({.cpu_seconds = 0.001});
  CHECK_THAT(world.causes.at(0).message, has("opening the dataset made no progress for 2 s"));
  CHECK(world.causes.at(0).traceback == "line 7 in read");
}

TEST_CASE("a worker that starts after the close is killed, never admitted") {
  World world;
  world.machine.template_opened();
  world.machine.close();
  world.machine.worker_started(0, 200);
  CHECK(world.killed == std::set{100, 200});
  CHECK(world.admitted.empty());
  CHECK(world.causes.empty());
}

TEST_CASE("deaths are healed until the epoch's restarts are used up, and the next epoch has its own") {
  World world(1);
  world.start();
  world.machine.exited({.pid = 200, .signal = SIGKILL});
  CHECK(world.freed == std::vector<WorkerId>{0});
  CHECK(world.requested == std::vector<WorkerId>{0, 1, 0});
  CHECK_THAT(world.healings.at(0), has("it is replaced (restart 1 of 1 in epoch 3)"));
  world.machine.worker_started(0, 300);
  world.epoch = 4;
  world.machine.exited({.pid = 300, .signal = SIGKILL});
  CHECK(world.machine.restarts().total == 2);
  CHECK(world.causes.empty());
  world.machine.exited({.pid = 201, .signal = SIGKILL});
  CHECK_THAT(world.causes.at(0).detail, has("Epoch 4 has used up restarts=1"));
}

TEST_CASE("a stalled worker's rows are freed only once its death is confirmed") {
  World world(1);
  world.start();
  world.pass(101);
  CHECK(world.killed == std::set{201});
  CHECK(world.freed.empty());
  SECTION("it is confirmed") {
    world.machine.exited({.pid = 201, .signal = SIGKILL});
    CHECK(world.freed == std::vector<WorkerId>{1});
    CHECK(world.healings.size() == 1);
    CHECK(world.causes.empty());
  }
  SECTION("it never is") {
    world.pass(5);
    CHECK(world.freed.empty());
    CHECK_THAT(world.causes.at(0).message, has("does not die of SIGKILL"));
  }
}

TEST_CASE("a sample that kills two workers is bad, and costs no second restart") {
  const bool skip = GENERATE(false, true);
  World world(1, skip);
  world.start();
  world.machine.exited({.pid = 201, .signal = SIGSEGV});
  world.machine.worker_started(1, 301);
  world.machine.exited({.pid = 301, .signal = SIGSEGV});
  CHECK(world.machine.restarts().total == 1);
  if (skip) {
    CHECK(world.condemned == std::set<std::int64_t>{42});
    CHECK(world.causes.empty());
  } else {
    CHECK(world.causes.at(0).reason == Reason::sample_error);
    CHECK(world.causes.at(0).sample == 42);
  }
}

TEST_CASE("a template that brings no replacement kills the queue, for the client to open again") {
  World world(1);
  world.start();
  world.machine.exited({.pid = 201, .signal = SIGKILL});
  world.pass(110);
  CHECK(world.causes.at(0).reopening_helps);
}

}  // namespace stoker::daemon

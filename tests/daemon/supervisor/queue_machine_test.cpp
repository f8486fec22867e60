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

/// Records what a QueueMachine does. Its template is pid 100, and its two workers will be 200 and 201.
struct FakeQueue final : QueueEffects {
  explicit FakeQueue(std::uint32_t restarts = 0, bool skip = false)
      : FakeQueue({2, Seconds(100), Seconds(200), 9, restarts, skip}) {}
  explicit FakeQueue(const QueueMachine::Settings& settings) : machine(settings, 100, *this) {}

  void start_worker(WorkerId worker) override { requested.push_back(worker); }
  void register_worker(WorkerId /*worker*/, int pid) override { registered.insert(pid); }
  common::WorkerProgress progress_of(WorkerId worker) override { return records.at(worker); }
  common::GroupUsage usage_of(int /*pid*/) override { return usage; }
  bool ask_for_stack(WorkerId /*worker*/, int /*pid*/) override {
    stack = "line 7 in read";
    return true;
  }
  void clear_stack(WorkerId /*worker*/) override { stack.clear(); }
  std::string stack_of(WorkerId /*worker*/) override { return stack; }
  void kill_process(int pid) override { killed.insert(pid); }
  void free_claims(WorkerId worker) override { freed.push_back(worker); }
  bool mark_fatal(std::int64_t sample) override { return fatal_samples.insert(sample).second; }
  std::uint64_t consumer_epoch() override { return epoch; }
  void announce_healing(const std::string& text, const proto::Restarts& /*restarts*/) override {
    healings.push_back(text);
  }
  void shut_down_ring() override { ring_shut_down = true; }
  void announce_open() override { announced = true; }
  void announce_death(const proto::Cause& cause) override { causes.push_back(cause); }
  void warn(const std::string& text) override { warnings.push_back(text); }

  void start() {
    machine.template_opened();
    machine.worker_started(0, 200);
    machine.worker_started(1, 201);
  }
  /// Advances the time, during which only worker 0 makes progress.
  void advance(int seconds) {
    for (int second = 0; second < seconds; ++second) {
      ++records[0].heartbeat;
      machine.tick(Seconds(1));
    }
  }

  QueueMachine machine;
  std::uint64_t epoch = 3;
  std::vector<WorkerId> freed;
  std::set<std::int64_t> fatal_samples;
  std::vector<std::string> healings;
  std::array<common::WorkerProgress, 2> records{
      {{}, {.heartbeat = 1, .sample = 42, .name = "a/b.jpg", .epoch = 3, .step = 316}}};
  std::vector<WorkerId> requested;
  std::set<int> registered;
  std::set<int> killed;
  std::vector<proto::Cause> causes;
  std::vector<std::string> warnings;
  std::string stack;
  common::GroupUsage usage;
  bool ring_shut_down = false;
  bool announced = false;
};

}  // namespace

TEST_CASE("a queue is announced once all its workers run") {
  FakeQueue queue;
  queue.machine.template_opened();
  CHECK(queue.requested == std::vector<WorkerId>{0, 1});
  queue.machine.worker_started(0, 200);
  CHECK_FALSE(queue.announced);
  queue.machine.worker_started(1, 201);
  CHECK(queue.announced);
  CHECK(queue.registered == std::set{200, 201});
}

TEST_CASE("a graceful close kills the template once the workers have left") {
  FakeQueue queue;
  queue.start();
  queue.machine.close(true);
  CHECK(queue.ring_shut_down);
  queue.machine.exited({.pid = 200});
  CHECK(queue.killed.empty());
  queue.machine.exited({.pid = 201});
  CHECK(queue.killed == std::set{100});
  CHECK(queue.causes.empty());
}

TEST_CASE("a graceful close kills the workers that outlast the grace period") {
  FakeQueue queue;
  queue.start();
  queue.machine.close(true);
  queue.machine.exited({.pid = 200});
  queue.machine.tick(kGracePeriod * 0.9);
  CHECK(queue.killed.empty());
  queue.machine.tick(kGracePeriod * 0.2);
  CHECK(queue.killed == std::set{100, 201});
}

TEST_CASE("the first death is the cause, and the queue is finished when all are reaped") {
  FakeQueue queue;
  queue.start();
  CHECK_FALSE(queue.machine.exited({.pid = 999}));
  CHECK(queue.machine.exited({.pid = 201, .signal = SIGSEGV}));
  CHECK(queue.killed == std::set{100, 200});
  CHECK(queue.ring_shut_down);
  queue.machine.exited({.pid = 200, .signal = SIGKILL});
  CHECK_FALSE(queue.machine.finished());
  queue.machine.exited({.pid = 100, .signal = SIGKILL});
  CHECK(queue.machine.finished());
  REQUIRE(queue.causes.size() == 1);
  CHECK_THAT(to_string(queue.causes[0]), has("queue killed: worker 1 (pid 201) died of SIGSEGV on sample 42 "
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
    FakeQueue queue;
    queue.start();
    queue.machine.exited(exit);
    CHECK(queue.causes.at(0).reason == reason);
    CHECK_THAT(queue.causes.at(0).message, has(text));
  }
}

TEST_CASE("a stall is warned of at a tenth of the timeout, once, and progress resets it") {
  FakeQueue queue;
  queue.start();
  queue.advance(10);
  CHECK(queue.warnings.empty());
  queue.advance(90);
  REQUIRE(queue.warnings.size() == 1);
  CHECK_THAT(queue.warnings[0], has("has spent 10 s on sample 42 (a/b.jpg)") && has("\nline 7 in read"));
  ++queue.records[1].heartbeat;
  queue.advance(100);
  CHECK(queue.machine.state() == State::running);
  queue.advance(1);
  CHECK(queue.causes.at(0).reason == Reason::timeout);
  CHECK(queue.causes.at(0).sample == 42);
  CHECK(queue.causes.at(0).traceback == "line 7 in read");
  CHECK(queue.killed == std::set{100, 200, 201});
}

TEST_CASE("an open may take any time while it reports progress") {
  FakeQueue queue;
  for (int report = 0; report < 5; ++report) {
    queue.advance(199);
    queue.machine.template_progressed();
  }
  CHECK(queue.machine.state() == State::opening);
  queue.advance(200);
  CHECK_THAT(queue.causes.at(0).message, has("opening the dataset made no progress for 200 s"));
}

TEST_CASE("without a timeout, a stall is warned of once with its stack, and never killed") {
  const Seconds never(std::numeric_limits<double>::infinity());
  FakeQueue queue({2, never, never});
  const bool opening = GENERATE(false, true);
  if (!opening) queue.start();
  queue.advance(29);
  CHECK(queue.warnings.empty());
  queue.advance(10000);
  REQUIRE(queue.warnings.size() == 1);
  CHECK_THAT(queue.warnings[0], has(opening ? "30 s opening the dataset" : "30 s on sample 42") &&
                                    has("there is no timeout") && has("line 7 in read"));
  CHECK(queue.machine.live());
}

TEST_CASE("a start is killed at a short timeout only if it sleeps with nothing to show for it") {
  FakeQueue queue({.workers = 2, .timeout = Seconds(2), .open_timeout = Seconds(300), .python = true});
  const auto run_for_20_seconds = [&](const common::GroupUsage& each_second) {
    for (int second = 0; second < 20; ++second) {
      queue.usage = {queue.usage.bytes + each_second.bytes, queue.usage.page_faults + each_second.page_faults,
                     queue.usage.cpu_seconds + each_second.cpu_seconds, each_second.busy};
      queue.advance(1);
    }
  };
  run_for_20_seconds({.bytes = 1, .cpu_seconds = 1});
  run_for_20_seconds({.page_faults = 1000, .cpu_seconds = 1});
  CHECK(queue.warnings.empty());
  SECTION("it computes with no progress") { run_for_20_seconds({.cpu_seconds = 1}); }
  SECTION("it sleeps between reads") { run_for_20_seconds({.bytes = 1}); }
  SECTION("it sleeps between allocations") { run_for_20_seconds({.page_faults = 1000}); }
  REQUIRE(queue.warnings.size() == 1);
  // The limit on a start's total time would have given a warning only at 60 s.
  CHECK_THAT(queue.warnings[0], has("has spent 4"));
  // The process waits for a CPU or a disk.
  run_for_20_seconds({.busy = true});
  CHECK(queue.machine.live());
  // The process polls.
  run_for_20_seconds({.cpu_seconds = 0.001});
  CHECK_THAT(queue.causes.at(0).message, has("opening the dataset made no progress for 2 s"));
  CHECK(queue.causes.at(0).traceback == "line 7 in read");
}

TEST_CASE("a worker that starts after the close is killed, never registered") {
  FakeQueue queue;
  queue.machine.template_opened();
  queue.machine.close();
  queue.machine.worker_started(0, 200);
  CHECK(queue.killed == std::set{100, 200});
  CHECK(queue.registered.empty());
  CHECK(queue.causes.empty());
}

TEST_CASE("deaths are healed until the epoch's restarts are used up, and the next epoch has its own") {
  FakeQueue queue(1);
  queue.start();
  queue.machine.exited({.pid = 200, .signal = SIGKILL});
  CHECK(queue.freed == std::vector<WorkerId>{0});
  CHECK(queue.requested == std::vector<WorkerId>{0, 1, 0});
  CHECK_THAT(queue.healings.at(0), has("it is replaced (restart 1 of 1 in epoch 3)"));
  queue.machine.worker_started(0, 300);
  queue.epoch = 4;
  queue.machine.exited({.pid = 300, .signal = SIGKILL});
  CHECK(queue.machine.restarts().total == 2);
  CHECK(queue.causes.empty());
  queue.machine.exited({.pid = 201, .signal = SIGKILL});
  CHECK_THAT(queue.causes.at(0).detail, has("Epoch 4 has used up restarts=1"));
}

TEST_CASE("a stalled worker's rows are freed only once its death is confirmed") {
  FakeQueue queue(1);
  queue.start();
  queue.advance(101);
  CHECK(queue.killed == std::set{201});
  CHECK(queue.freed.empty());
  SECTION("it is confirmed") {
    queue.machine.exited({.pid = 201, .signal = SIGKILL});
    CHECK(queue.freed == std::vector<WorkerId>{1});
    CHECK(queue.healings.size() == 1);
    CHECK(queue.causes.empty());
  }
  SECTION("it never is") {
    queue.advance(5);
    CHECK(queue.freed.empty());
    CHECK_THAT(queue.causes.at(0).message, has("does not die of SIGKILL"));
  }
}

TEST_CASE("a sample that kills two workers is bad, and costs no second restart") {
  const bool skip = GENERATE(false, true);
  FakeQueue queue(1, skip);
  queue.start();
  queue.machine.exited({.pid = 201, .signal = SIGSEGV});
  queue.machine.worker_started(1, 301);
  queue.machine.exited({.pid = 301, .signal = SIGSEGV});
  CHECK(queue.machine.restarts().total == 1);
  if (skip) {
    CHECK(queue.fatal_samples == std::set<std::int64_t>{42});
    CHECK(queue.causes.empty());
  } else {
    CHECK(queue.causes.at(0).reason == Reason::sample_error);
    CHECK(queue.causes.at(0).sample == 42);
  }
}

TEST_CASE("a template that brings no replacement kills the queue, for the client to open again") {
  FakeQueue queue(1);
  queue.start();
  queue.machine.exited({.pid = 201, .signal = SIGKILL});
  queue.advance(110);
  CHECK(queue.causes.at(0).reopening_helps);
}

}  // namespace stoker::daemon

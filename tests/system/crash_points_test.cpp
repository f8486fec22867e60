#include <algorithm>
#include <csignal>

#include "common/crash_point.hpp"
#include "common/processes.hpp"
#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using common::CrashPoint;

enum class Victim : std::uint8_t { nobody, consumer, worker, growing_worker, supervisor };

/// The switch has no default, so a new crash point causes a compiler warning until it is given a test here.
Victim who_dies_at(CrashPoint point) {
  switch (point) {
    case CrashPoint::none:
      return Victim::nobody;
    case CrashPoint::ticket_written:
    case CrashPoint::runs_opened:
    case CrashPoint::ticket_posted:
    case CrashPoint::ticket_withdrawn:
    case CrashPoint::slot_collected:
      return Victim::consumer;
    case CrashPoint::run_claimed:
    case CrashPoint::sample_begun:
    case CrashPoint::run_filled:
    case CrashPoint::run_published:
      return Victim::worker;
    case CrashPoint::extent_reserved:
    case CrashPoint::extent_replaced:
      return Victim::growing_worker;
    case CrashPoint::run_reopened:
      return Victim::supervisor;
  }
  throw std::logic_error("a crash point has no test");
}

std::vector<std::string> points_of(std::initializer_list<Victim> victims) {
  std::vector<std::string> names;
  for (std::size_t point = 0; point < common::kCrashPointNames.size(); ++point) {
    if (std::count(victims.begin(), victims.end(), who_dies_at(static_cast<CrashPoint>(point))) != 0)
      names.emplace_back(common::kCrashPointNames.at(point));
  }
  return names;
}

/// Arms one crash. It kills the first process that is started during this object's life and reaches the
/// point.
class Crash {
 public:
  Crash(const Sandbox& sandbox, const std::string& point)
      : file_(sandbox / "armed"), at_("STOKER_CRASH_AT", point), by_("STOKER_CRASH_FILE", file_) {
    write_file(file_, "");
  }

  [[nodiscard]] bool fires() const {
    return eventually([&] { return !fs::exists(file_); });
  }

 private:
  fs::path file_;
  ScopedVariable at_;
  ScopedVariable by_;
};

/// Returns a spec in which several workers fill each batch.
Spec fixed_size(const Sandbox& sandbox) {
  return {
      .source = sandbox.photos(24), .ops = training_ops(), .batch_size = 6, .shuffle = true, .workers = 2};
}

/// Returns a spec in which each batch outgrows the extent that its slot starts with.
Spec variable_size(const Sandbox& sandbox) {
  return {.source = sandbox.photos(120), .batch_size = 60, .shuffle = true, .workers = 2};
}

/// Returns the ids and images of more epochs than a ring holds.
std::string stream_of(Loader& loader) {
  std::string bytes;
  const auto append = [&](auto values) {
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  };
  const bool list = loader.fields().at(0).list;
  for (int epoch = 0; epoch < 5; ++epoch) {
    for (const Batch& batch : loader) {
      append(batch.ids());
      for (const Tensor& image : list ? batch.list("image") : std::vector{batch["image"]})
        append(image.bytes());
    }
  }
  return bytes;
}

std::string undisturbed(const Spec& spec) {
  Loader loader(spec);
  return stream_of(loader);
}

void check_crash_of_worker(const std::string& point, Spec (*make_spec)(const Sandbox&)) {
  CAPTURE(point);
  const Sandbox sandbox;
  Spec spec = make_spec(sandbox);
  const std::string expected = undisturbed(spec);
  {
    const Crash crash(sandbox, point);
    Loader loader(spec);
    const QueueKilled error = read_until_killed(loader);
    CHECK(crash.fires());
    CHECK(error.reason() == Reason::worker_died);
    CHECK(error.signal() == SIGKILL);
  }
  spec.restarts = 1;
  const Crash crash(sandbox, point);
  Loader loader(spec);
  CHECK((stream_of(loader) == expected));
  CHECK(crash.fires());
  CHECK(eventually([&] { return status().queues.back().restarts == 1; }));
}

/// Kills the only worker while it holds a claim. Sample 7 must be blocked, and its file is then replaced with
/// `photo`.
void kill_worker_with_claim(const Sandbox& sandbox, const fs::path& photo) {
  proto::WorkerStatus worker;
  REQUIRE(eventually([&] { return (worker = status().queues.at(0).workers.at(0)).sample == 7; }));
  send(worker.pid, SIGSTOP);
  REQUIRE(eventually([&] { return common::process_state(worker.pid) == 'T'; }));
  fs::rename(photo, sandbox.photo(7));
  send(worker.pid, SIGKILL);
}

}  // namespace

TEST_CASE("a worker's crash at any point kills the queue, or with restarts changes no byte") {
  check_crash_of_worker(GENERATE(from_range(points_of({Victim::worker}))), fixed_size);
}

TEST_CASE("a worker's crash as a slot grows kills the queue, or with restarts changes no byte") {
  check_crash_of_worker(GENERATE(from_range(points_of({Victim::worker, Victim::growing_worker}))),
                        variable_size);
}

TEST_CASE("the supervisor's crash as it heals kills the queue, or with a restart left changes no byte") {
  const std::string point = GENERATE(from_range(points_of({Victim::supervisor})));
  // The worker's death takes the first restart.
  const std::int64_t restarts = GENERATE(1, 2);
  CAPTURE(point, restarts);
  const Sandbox sandbox;
  // The daemon must start in the crash's scope. It reaches the point only after a worker's death.
  const Crash crash(sandbox, point);
  const Spec spec{.source = sandbox.photos(24),
                  .ops = training_ops(),
                  .batch_size = 12,
                  .workers = 1,
                  .restarts = restarts};
  const std::string expected = undisturbed(spec);
  REQUIRE(eventually([] { return status().queues.empty(); }));
  const int daemon = status().pid;
  fs::create_hard_link(sandbox.photo(7), sandbox / "photo");
  sandbox.block(7);
  Loader loader(spec);
  kill_worker_with_claim(sandbox, sandbox / "photo");
  REQUIRE(crash.fires());
  if (restarts == 2) {
    CHECK((stream_of(loader) == expected));
    CHECK(status().pid != daemon);
  } else {
    const QueueKilled error = read_until_killed(loader);
    CHECK(error.reason() == Reason::daemon_lost);
    CHECK(error.pid() == daemon);
  }
}

TEST_CASE("a consumer's crash at any point frees its workers and ring, and spares the daemon") {
  const std::string point = GENERATE(from_range(points_of({Victim::consumer})));
  CAPTURE(point);
  const Sandbox sandbox;
  const Spec spec = fixed_size(sandbox);
  const std::string expected = undisturbed(spec);
  const int daemon = status().pid;
  {
    const Crash crash(sandbox, point);
    Child consumer([&] {
      Loader loader(spec);
      // Leaving each pass after one batch withdraws the tickets for the rest.
      return static_cast<int>(loader.begin()->step() + loader.begin()->step());
    });
    CHECK(consumer.wait() == 128 + SIGKILL);
    CHECK(crash.fires());
  }
  CHECK(eventually([] { return status().queues.empty(); }));
  CHECK(eventually([&] { return children_of(daemon).empty(); }));
  CHECK_FALSE(holds_a_ring(daemon));
  CHECK((undisturbed(spec) == expected));
  CHECK(status().pid == daemon);
}

}  // namespace stoker::test

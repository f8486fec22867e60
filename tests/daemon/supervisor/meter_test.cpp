#include "daemon/supervisor/meter.hpp"

#include "daemon/supervisor/diagnosis.hpp"
#include "tests/support/catch.hpp"

namespace stoker::daemon {
namespace {

using common::Seconds;
using proto::Stage;
using test::has;

struct Observation {
  common::ActivitySnapshot activity;
  char state;
  double seconds;
};

/// Returns the status after two seconds of one worker on two CPUs, in which each consumer waited as long as
/// `waits` says. A minute of decoding comes first, and must not count.
proto::QueueStatus diagnosed(const std::vector<double>& waits, const std::vector<Observation>& observations) {
  const common::Clock::time_point start;
  Meter meter;
  meter.record(start, std::vector<ConsumerReading>(waits.size()));
  meter.charge({Stage::decode}, 'R', Seconds(60));
  meter.record(start + std::chrono::seconds(60), std::vector<ConsumerReading>(waits.size(), {100, 50}));
  for (const Observation& each : observations) meter.charge(each.activity, each.state, Seconds(each.seconds));
  std::vector<ConsumerReading> readings(waits.size());
  for (std::size_t id = 0; id < waits.size(); ++id) readings[id] = {700, 50 + waits[id]};
  meter.record(start + std::chrono::seconds(62), readings);

  proto::QueueStatus status;
  status.capacity = 4;
  status.workers.resize(1);
  for (std::size_t id = 0; id < waits.size(); ++id)
    meter.report(id, status.consumers.emplace_back(proto::ConsumerStatus{static_cast<int>(10 + id)}));
  meter.report(status);
  diagnose(status, {}, 2);
  return status;
}

}  // namespace

TEST_CASE("the trainer is the bottleneck unless it waits, and of several the one that waits least") {
  const std::vector<Observation> decoding{{{Stage::decode}, 'R', 1.5}, {{}, 'S', 0.5}};
  const proto::QueueStatus fed = diagnosed({0.02}, decoding);
  CHECK(fed.bottleneck == "trainer");
  CHECK(fed.consumers.at(0).samples_per_second == 300);
  CHECK(fed.seconds.decode == 61.5);
  CHECK_THAT(fed.diagnosis, has("waits for batches 1%") && has("idle 25%"));
  CHECK_THAT(diagnosed({1, 0, 1}, decoding).diagnosis, has("The trainer with pid 11 is the bottleneck"));
  CHECK_THAT(diagnosed({1}, decoding).diagnosis,
             has("Decoding is") && has("50%") && has("75%") && has("Raise workers from 1 to 2"));
}

TEST_CASE("sleep in a read or a page fault is the storage's time, and sleep in an op is the op's") {
  CHECK(diagnosed({1}, {{{Stage::read}, 'S', 2}}).bottleneck == "storage");
  CHECK(diagnosed({1}, {{{Stage::ops, "cast"}, 'D', 2}}).bottleneck == "storage");
  CHECK(diagnosed({1}, {{{Stage::read}, 'R', 2}}).bottleneck == "read");
  const proto::QueueStatus status =
      diagnosed({1}, {{{Stage::ops, "cast"}, 'R', 0.5}, {{Stage::ops, "python(nap)"}, 'S', 1.5}});
  CHECK(status.bottleneck == "ops");
  CHECK(status.ops.at(1).fraction == 0.25);
  CHECK_THAT(status.diagnosis, has("The op python(nap) is the bottleneck") && has("75%"));
}

TEST_CASE("workers that are idle while the trainer waits call for a larger ring, not for more workers") {
  CHECK_THAT(diagnosed({1}, {{{Stage::decode}, 'R', 0.5}, {{}, 'S', 1.5}}).diagnosis,
             has("raise capacity from 4") && !has("Raise workers"));
  CHECK(diagnosed({1}, {{{}, 'S', 2}}).bottleneck.empty());
}

}  // namespace stoker::daemon

#include <algorithm>
#include <csignal>
#include <set>

#include "proto/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using proto::concat;

int first_worker() { return status().queues.at(0).workers.at(0).pid; }

std::size_t occurrences(const std::string& text, const std::string& part) {
  std::size_t count = 0;
  for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

void corrupt(const Sandbox& sandbox, std::initializer_list<int> ids) {
  for (const int id : ids) write_file(sandbox.photo(id), "not an image");
}

}  // namespace

TEST_CASE(
    "a dead or stopped worker and a dead daemon are healed with the same bytes, logged once and counted") {
  const Sandbox sandbox;
  Spec spec{.source = sandbox.photos(40),
            .ops = training_ops(),
            .batch_size = 4,
            .shuffle = true,
            .workers = 2,
            .timeout = 3};
  std::vector<std::string> expected;
  {
    Loader undisturbed(spec);
    expected = contents(undisturbed);
  }
  spec.restarts = 3;
  const Result result = sandbox.capture([&] {
    Loader loader(spec);
    const auto healed = [](std::uint64_t count) {
      return eventually([&] {
        const proto::QueueStatus queue = status().queues.at(0);
        return queue.restarts == count && queue.workers.size() == 2;
      });
    };
    // With the ring full the workers are idle, so no sample is blamed for these.
    const auto idle = [] {
      return eventually([] { return status().queues.at(0).ready == status().queues.at(0).capacity; });
    };
    if (!idle()) return 1;
    send(first_worker(), SIGKILL);
    if (!healed(1)) return 2;
    // The new worker is not chosen, since it may still have the longer timeout that a start gets.
    const int stopped = status().queues.at(0).workers.at(1).pid;
    send(stopped, SIGSTOP);
    if (!eventually([&] { return gone(stopped); }) || !healed(2)) return 3;
    const Batch held = loader.fetch({3});
    const std::string before(static_cast<char*>(held["image"].data()), held["image"].bytes().size());
    kill_daemon();
    if (contents(loader) != expected) return 4;
    const Batch again = loader.fetch({3});
    return healed(3) && again.ids()[0] == 3 &&
                   before == std::string(static_cast<char*>(held["image"].data()), before.size())
               ? 0
               : 5;
  });
  CAPTURE(result.err);
  CHECK(result.code == 0);
  CHECK(occurrences(result.err,
                    "died of SIGKILL between samples; it is replaced (restart 1 of 3 in epoch 0)") == 1);
  CHECK(occurrences(result.err, "no progress for 3 s between samples; it is replaced (restart 2 of 3") == 1);
  CHECK(occurrences(result.err, "died; the queue was opened again (restart 3 of 3") == 1);
}

TEST_CASE("a healing just before the loader is destroyed still gives its warning") {
  const Sandbox sandbox;
  const Result result = sandbox.capture([&] {
    const Loader loader({.source = sandbox.numbers(10), .batch_size = 5, .workers = 1, .restarts = 1});
    send(first_worker(), SIGKILL);
    return eventually([] { return status().queues.at(0).restarts == 1; }) ? 0 : 1;
  });
  CHECK(result.code == 0);
  CHECK(occurrences(result.err, "it is replaced") == 1);
}

TEST_CASE("workers and the daemon spend from one budget of restarts") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(100000), .batch_size = 5, .workers = 1, .restarts = 1});
  send(first_worker(), SIGKILL);
  REQUIRE(eventually([] { return status().queues.at(0).restarts == 1; }));
  kill_daemon();
  const QueueKilled error = read_until_killed(loader);
  CHECK(error.reason() == Reason::daemon_lost);
  CHECK_THAT(error.what(), has("used up restarts=1"));
}

TEST_CASE("a queue is not opened again on a dataset that has changed") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.photos(40), .ops = training_ops(), .batch_size = 2, .restarts = 5});
  kill_daemon();
  fs::rename(sandbox.photo(39), sandbox.photo(50));
  CHECK_THAT(read_until_killed(loader).what(), has("could not be opened again: the dataset has changed"));
}

TEST_CASE("a sample that stalls two workers is a bad sample, to raise or to skip") {
  const Sandbox sandbox;
  Spec spec{.source = sandbox.photos(12),
            .ops = training_ops(),
            .batch_size = 4,
            .workers = 1,
            .timeout = 2,
            .restarts = 100};
  sandbox.block(7);
  SECTION("raise") {
    Loader loader(spec);
    const QueueKilled error = read_until_killed(loader);
    CHECK(error.reason() == Reason::sample_error);
    CHECK(error.sample() == 7);
  }
  SECTION("skip") {
    spec.on_error = "skip";
    Loader loader(spec);
    const auto first = contents(loader);
    fs::remove(sandbox.photo(7));
    corrupt(sandbox, {7});
    Loader undecodable(spec);
    CHECK((contents(undecodable) == first));
  }
}

TEST_CASE("a skipped sample is logged once, and its row has another real one, whatever the workers") {
  const Sandbox sandbox;
  Spec spec{.source = sandbox.photos(20),
            .ops = {{"image", {ops::decode_image(), ops::resize({8, 8})}}},
            .batch_size = 6,
            .shuffle = true,
            .seed = static_cast<std::int64_t>(random_seed()),
            .workers = 1,
            .on_error = "skip",
            .max_errors = 3};
  corrupt(sandbox, {2, 3, 11});
  Loader loader(spec);
  std::multiset<std::int64_t> valid;
  for (const Batch& batch : loader) {
    const Batch same = loader.fetch(batch.ids());
    CHECK(std::count(same.valid().begin(), same.valid().end(), 0) == 0);
    CHECK(std::equal(same["image"].bytes().begin(), same["image"].bytes().end(),
                     batch["image"].bytes().begin()));
    CHECK(labels(same) == labels(batch));
    for (std::size_t row = 0; row < batch.size(); ++row) {
      if (batch.valid()[row] != 0) valid.insert(batch.ids()[row]);
    }
  }
  CHECK(valid == std::multiset<std::int64_t>{0, 1, 4, 5, 6, 7, 8, 9, 10, 12, 13, 14, 15, 16, 17, 18, 19});

  const auto second = contents(loader);
  spec.workers = 5;
  const Result result = sandbox.capture([&] {
    Loader other(spec);
    other.set_epoch(1);
    return contents(other) == second ? 0 : 1;
  });
  CHECK(result.code == 0);
  CHECK(occurrences(result.err, "stoker: warning: skipped sample") == 3);
  CHECK_THAT(result.err, has(concat("skipped sample 11 (", sandbox.photo(11).string(), "): ")));
}

TEST_CASE("max_errors is a count or a fraction of at least one sample") {
  const Sandbox sandbox;
  const Source source = sandbox.photos(20);
  corrupt(sandbox, {2, 9, 15});
  for (const auto& [max_errors, fatal] : {std::pair{0.0, 2}, {0.01, 9}, {0.1, 15}, {2.0, 15}}) {
    Loader loader({.source = source,
                   .ops = training_ops(),
                   .batch_size = 4,
                   .on_error = "skip",
                   .max_errors = max_errors});
    const QueueKilled error = read_until_killed(loader);
    CHECK(error.sample() == fatal);
    CHECK_THAT(error.what(), has("max_errors allows"));
  }
}

TEST_CASE("a dataset with no good sample is an error even where all may be skipped") {
  const Sandbox sandbox;
  const Source source = sandbox.photos(3);
  corrupt(sandbox, {0, 1, 2});
  Loader loader(
      {.source = source, .ops = training_ops(), .batch_size = 2, .on_error = "skip", .max_errors = 100});
  CHECK(read_until_killed(loader).reason() == Reason::sample_error);
}

}  // namespace stoker::test

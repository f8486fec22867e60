#include <unistd.h>

#include <csignal>
#include <future>

#include "proto/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

using proto::concat;

/// Waits until a worker of the first queue works on this sample, and returns that worker's pid.
int worker_on(std::int64_t sample) {
  int pid = 0;
  REQUIRE(eventually([&] {
    for (const proto::QueueStatus& queue : status().queues) {
      for (const proto::WorkerStatus& worker : queue.workers) {
        if (worker.sample == sample) pid = worker.pid;
      }
    }
    return pid != 0;
  }));
  return pid;
}

}  // namespace

TEST_CASE("a worker's death names the sample, comes after the complete batches, and spares other queues") {
  const Sandbox sandbox;
  const Source source = sandbox.photos(12);
  sandbox.block(7);
  Loader loader({.source = source, .ops = training_ops(), .batch_size = 3, .seed = 5, .workers = 1});
  const int worker = worker_on(7);
  const std::vector<int> processes = children_of(status().pid);
  Loader other({.source = sandbox.numbers(100), .batch_size = 5});
  send(worker, SIGKILL);
  CHECK(processes.size() == 2);
  CHECK(all_gone(processes));

  Loader::Iterator pass = loader.begin();
  CHECK(pass->step() == 0);
  CHECK((++pass)->step() == 1);
  CHECK_THROWS_AS(*++pass, QueueKilled);
  const QueueKilled error = read_until_killed(loader);
  CHECK(error.reason() == Reason::worker_died);
  CHECK(error.pid() == worker);
  CHECK(error.signal() == SIGKILL);
  CHECK(error.sample() == 7);
  CHECK_THAT(error.what(),
             has(concat("queue killed: worker 0 (pid ", worker, ") died of SIGKILL on sample 7 (",
                        sandbox.photo(7).string(), ")\n  epoch 0, step 2, seed 5.")));
  CHECK_THROWS_WITH(loader.fetch({0}), error.what());
  CHECK(status().queues.at(0).error == error.what());
  CHECK(labels(other) == counting(100));
}

TEST_CASE("the daemon's death kills the queue and leaves nothing, and the next loader starts another") {
  const Sandbox sandbox;
  const Spec spec{.source = sandbox.numbers(100), .batch_size = 5, .workers = 3};
  Loader loader(spec);
  const int daemon = status().pid;
  const std::vector<int> processes = children_of(daemon);
  send(daemon, SIGKILL);
  const QueueKilled error = read_until_killed(loader);
  CHECK(error.reason() == Reason::daemon_lost);
  CHECK_THAT(error.what(), has(concat("the daemon (pid ", daemon, ") died")));
  CHECK(processes.size() == 4);
  CHECK(all_gone(processes));
  CHECK(no_named_segment());
  Loader next(spec);
  CHECK(labels(next) == counting(100));
}

TEST_CASE("a stopped worker or daemon kills the queue at the timeout") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(100), .batch_size = 5, .workers = 2, .timeout = 2});
  const proto::Status before = status();
  const bool daemon = GENERATE(false, true);
  const int victim = daemon ? before.pid : before.queues.at(0).workers.at(1).pid;
  const std::vector<int> processes = children_of(before.pid);
  send(victim, SIGSTOP);
  const QueueKilled error = read_until_killed(loader);
  CHECK(error.reason() == Reason::timeout);
  CHECK(error.pid() == victim);
  CHECK_THAT(error.what(), has("for 2 s"));
  loader.close();
  send(before.pid, SIGCONT);
  CHECK(all_gone(processes));
}

TEST_CASE("a blocked read gives a warning and then the error, both with the file") {
  const Sandbox sandbox;
  const Source source = sandbox.photos(12);
  sandbox.block(7);
  const Result result = sandbox.capture([&] {
    Loader loader({.source = source, .ops = training_ops(), .batch_size = 3, .workers = 1, .timeout = 2});
    return static_cast<int>(labels(loader).size());
  });
  const std::string sample = concat(" s on sample 7 (", sandbox.photo(7).string(), ")");
  CHECK_THAT(result.err, has("stoker: warning: worker 0 (pid ") &&
                             has(sample + "; the queue is killed at 2 s\nqueue killed"));
  CHECK_THAT(result.err, has("made no progress for 2" + sample));
}

TEST_CASE("close ends a read that another thread waits in") {
  const Sandbox sandbox;
  const Source source = sandbox.photos(12);
  sandbox.block(0);
  Loader loader({.source = source, .ops = training_ops(), .batch_size = 3});
  auto reader = std::async(std::launch::async, [&] { return labels(loader); });
  const int worker = worker_on(0);
  CHECK_THAT(loader.stats(), has("0000.jpg"));
  loader.close();
  CHECK_THROWS_WITH(reader.get(), has("closed"));
  CHECK(all_gone({worker}));
}

TEST_CASE("a bad sample is named after every batch before it, at any number of workers") {
  const Sandbox sandbox;
  const Source source = sandbox.photos(30);
  for (const int id : {21, 22}) {
    std::filesystem::resize_file(sandbox.photo(id), std::filesystem::file_size(sandbox.photo(id)) * 6 / 10);
  }
  Loader loader({.source = source, .ops = training_ops(), .batch_size = 4, .workers = GENERATE(1, 5)});
  Loader::Iterator pass = loader.begin();
  for (std::uint64_t step = 0; step < 5; ++step, ++pass) CHECK(pass->step() == step);
  CHECK_THROWS_WITH(*pass,
                    has(concat("sample 21 (", sandbox.photo(21).string(), "): ")) && has("epoch 0, step 5"));
  const QueueKilled error = read_until_killed(loader);
  CHECK(error.reason() == Reason::sample_error);
  CHECK(error.sample() == 21);
  CHECK(eventually([&] { return status().queues.at(0).error == error.what(); }));
}

TEST_CASE("images of unequal size with no resize are an error that names both") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.photos(6), .ops = {{"image", {ops::decode_image()}}}, .batch_size = 3});
  CHECK_THAT(read_until_killed(loader).what(),
             has("0001.jpg") && has("(41, 69, 3)") && has("0000.jpg") && has("(40, 70, 3)") && has("resize"));
}

TEST_CASE("a client's death frees its workers and ring, though its child holds the socket") {
  const Sandbox sandbox;
  const Source source = sandbox.photos(12);
  sandbox.block(7);
  REQUIRE(sandbox.run({"stoker", "start"}).code == 0);
  const bool forks = GENERATE(false, true);
  const Child client([&] {
    const Loader loader({.source = source, .ops = training_ops(), .batch_size = 3, .workers = 2});
    // This child exits when the sandbox is removed.
    if (forks && ::fork() == 0)
      return eventually([&] { return !std::filesystem::exists(sandbox.photo(0)); }) ? 0 : 1;
    write_file(sandbox / "ready", "");
    return ::pause();
  });
  REQUIRE(eventually([&] { return std::filesystem::exists(sandbox / "ready"); }));
  worker_on(7);
  const int daemon = status().pid;
  CHECK(holds_a_ring(daemon));
  send(client.pid(), SIGKILL);
  CHECK(eventually([&] { return status().queues.empty(); }));
  CHECK(children_of(daemon).empty());
  CHECK_FALSE(holds_a_ring(daemon));
  CHECK(no_named_segment());
}

TEST_CASE("the death of any of a queue's processes kills the queue") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(100), .batch_size = 5, .workers = 1});
  const int victim = children_of(status().pid).at(GENERATE(0, 1));
  send(victim, SIGKILL);
  const QueueKilled error = read_until_killed(loader);
  CHECK(error.reason() == Reason::worker_died);
  CHECK(error.pid() == victim);
}

TEST_CASE("signals to the whole job leave the stream running, and the daemon goes with its last queue") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(1000), .batch_size = 5, .workers = 2, .capacity = 4});
  const int daemon = status().pid;
  for (const int signal : {SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
    send(daemon, signal);
    for (const int pid : children_of(daemon)) send(pid, signal);
    CHECK(labels(loader) == counting(1000));
  }
  CHECK(status().queues.at(0).state == "running");
  loader.close();
  CHECK(all_gone({daemon}));
  CHECK(std::filesystem::is_empty(sandbox / "run"));
}

}  // namespace stoker::test

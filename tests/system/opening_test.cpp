#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <list>

#include "client/src/api/encoding.hpp"
#include "client/src/queue/session.hpp"
#include "common/processes.hpp"
#include "common/resources.hpp"
#include "proto/text.hpp"
#include "tests/daemon/sources/fixtures.hpp"
#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using proto::concat;

std::string refusal(const Spec& spec) {
  try {
    const Loader loader(spec);
  } catch (const SpecError& error) {
    return error.what();
  }
  return "it opened";
}

}  // namespace

TEST_CASE("a spec that cannot be opened is refused with the cause, and the daemon lives on") {
  const Sandbox sandbox;
  const Source numbers = sandbox.numbers(100);
  Loader bystander({.source = numbers, .batch_size = 5});
  const int daemon = status().pid;
  const std::string whole = gzip(idx_bytes({100, 28, 28}, counting_bytes(78400)));
  write_file(sandbox / "cut.gz", whole.substr(0, whole.size() / 2));
  write_file(sandbox / "few", idx_bytes({3}, "abc"));

  CHECK_THAT(refusal({.source = sources::idx(sandbox / "missing"), .batch_size = 1}),
             has("missing") && has("No such file"));
  CHECK_THAT(refusal({.source = sources::image_folder(sandbox / "nowhere"), .batch_size = 1}),
             has("nowhere"));
  CHECK_THAT(refusal({.source = sources::idx(sandbox / "cut.gz"), .batch_size = 1}),
             has("cut.gz") && has("cut short"));
  CHECK_THAT(refusal({.source = sources::idx(sandbox / "images-100", sandbox / "few"), .batch_size = 1}),
             has("has 3 labels") && has("has 100 images"));
  CHECK_THAT(refusal({.batch_size = 1}), has("source is missing"));
  CHECK_THAT(refusal({.source = numbers}), has("batch_size must be a whole number from 1"));
  CHECK_THAT(refusal({.source = numbers, .batch_size = 1, .last_batch = "drop"}),
             has("keep, discard, rollover or pad"));
  CHECK_THAT(refusal({.source = numbers, .ops = {{"img", {ops::random_flip()}}}, .batch_size = 1}),
             has("no field \"img\"; name image or label"));
  CHECK_THAT(refusal({.source = numbers, .ops = {{"image", {ops::layout("NCHW")}}}, .batch_size = 1}),
             has("ops for \"image\"") && has("NCHW"));
  CHECK_THAT(refusal(Spec::from_json(R"({"source": {"kind": "idx", "imgs": "x"}, "batch_size": 1})")),
             has("unknown option \"imgs\""));
  CHECK_THAT(
      refusal({.source = numbers, .ops = {{"image", {ops::resize({8192, 8192})}}}, .batch_size = 1 << 20}),
      has("a ring of 4 batches of 64.0 TiB does not fit in memory") && has("is free within"));

  CHECK(status().pid == daemon);
  CHECK(eventually([] { return status().queues.size() == 1; }));
  CHECK(labels(bystander) == counting(100));
}

TEST_CASE("a daemon that cannot be started says why") {
  const Sandbox sandbox;
  const Spec spec{.source = sandbox.numbers(4), .batch_size = 1};
  {
    const ScopedVariable program("STOKER_DAEMON", sandbox / "no-stokerd");
    CHECK_THROWS_WITH(Loader(spec), has("no-stokerd cannot be started: No such file"));
  }
  write_file(sandbox / "run/socket", "someone's notes");
  CHECK_THROWS_AS(Loader(spec), DaemonUnavailable);
  CHECK_THROWS_WITH(Loader(spec), has("cannot listen at"));
  CHECK(common::read_file(sandbox / "run/socket") == "someone's notes");
}

TEST_CASE("a start in the background fails only once the daemon has said why") {
  const Sandbox sandbox;
  write_file(sandbox / "run/socket", "someone's notes");
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  const common::Fd reader(ends[0]);
  const common::Fd writer(ends[1]);
  // A full pipe blocks the daemon while it prints its error.
  std::string text(static_cast<std::size_t>(::fcntl(writer.get(), F_GETPIPE_SZ)), ' ');
  REQUIRE(common::write_all(writer.get(), text));
  Child starter([&] {
    ::dup2(writer.get(), STDERR_FILENO);
    return exec({"stokerd", "--background"});
  });
  CHECK(eventually([&] {
    const std::vector<int> daemons = children_of(starter.pid());
    return daemons.size() == 1 && common::process_state(daemons[0]) == 'S' &&
           common::process_state(starter.pid()) == 'S';
  }));
  REQUIRE(::read(reader.get(), text.data(), text.size()) == std::ssize(text));
  CHECK(starter.wait() == 1);
  REQUIRE(::read(reader.get(), text.data(), text.size()) > 0);
  CHECK_THAT(text, has("cannot listen at"));
}

TEST_CASE("a socket's path may be long") {
  const Sandbox sandbox;
  const ScopedVariable socket("STOKER_SOCKET", sandbox / std::string(200, 'x') / "socket");
  Loader loader({.source = sandbox.numbers(4), .batch_size = 1});
  CHECK(labels(loader) == counting(4));
  CHECK(sandbox.run({"stoker", "stop", "--force"}).code == 0);
}

TEST_CASE("eight loaders that start at once share one daemon") {
  const Sandbox sandbox;
  const Spec spec{.source = sandbox.numbers(100), .batch_size = 5, .workers = 1};
  std::list<Child> trainers;
  for (int rank = 0; rank < 8; ++rank) {
    trainers.emplace_back([&] {
      Loader loader(spec);
      write_file(sandbox / "daemons" / std::to_string(status().pid), "");
      return labels(loader) == counting(100) ? 0 : 1;
    });
  }
  for (Child& trainer : trainers) CHECK(trainer.wait() == 0);
  CHECK(std::distance(fs::directory_iterator(sandbox / "daemons"), {}) == 1);
}

TEST_CASE("workers have the client's directory, environment and CPUs, and none of its other descriptors") {
  const Sandbox sandbox;
  static_cast<void>(sandbox.numbers(10));
  REQUIRE(sandbox.run({"stoker", "start"}).code == 0);
  const ScopedVariable marker("STOKER_TEST_MARKER", "here");
  fs::current_path(sandbox / "");
  const std::uint32_t cpu = common::cpu_affinity().back();
  cpu_set_t before;
  cpu_set_t one{};
  CPU_SET(cpu, &one);
  REQUIRE((::sched_getaffinity(0, sizeof(before), &before) == 0 &&
           ::sched_setaffinity(0, sizeof(one), &one) == 0));
  Loader loader({.source = sources::idx("images-10", "labels-10"), .batch_size = 5});
  ::sched_setaffinity(0, sizeof(before), &before);
  fs::current_path("/");

  CHECK(labels(loader) == counting(10));
  const auto workers = status().queues.at(0).workers;
  REQUIRE(workers.size() == 1);
  const fs::path worker = concat("/proc/", workers[0].pid);
  CHECK(::getpgid(workers[0].pid) == workers[0].pid);
  CHECK_THAT(common::read_file(worker / "environ").value(), has("STOKER_TEST_MARKER=here"));
  CHECK_THAT(common::read_file(worker / "status").value(),
             has(concat("Cpus_allowed_list:\t", cpu, "\n")) && has("Threads:\t1\n"));
  CHECK(fs::read_symlink(worker / "fd/2") == fs::read_symlink("/proc/self/fd/2"));
  // A worker has the three standard streams, the two files of the source, and the ring.
  CHECK(std::distance(fs::directory_iterator(worker / "fd"), {}) == 6);
}

TEST_CASE("taking a batch before any has been requested is an error, and does not wait") {
  const Sandbox sandbox;
  const Spec spec{.source = sandbox.numbers(10), .batch_size = 5};
  client::Session session(client::make_request(client::to_document(spec)), {});
  CHECK_THROWS_WITH(session.take(), has("no batch has been requested"));
}

}  // namespace stoker::test

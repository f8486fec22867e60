// These tests cover what the machine can do to a queue: suspension, limits, other users and other programs.

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <ranges>

#include "client/src/queue/connection.hpp"
#include "common/paths.hpp"
#include "common/socket.hpp"
#include "proto/version.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using proto::concat;

constexpr int kCannot = 77;

/// Returns the daemon's answer to these bytes, if it gives one before it hangs up.
std::string answer_to(const std::string& bytes) {
  common::Channel channel(common::connect_to(common::socket_path()));
  REQUIRE(common::write_all(channel.fd(), bytes));
  std::string answer;
  REQUIRE(eventually([&] {
    if (const auto received = channel.try_receive())
      answer = std::get<proto::Refused>(received->message).text;
    return channel.ended();
  }));
  return answer;
}

/// Makes one option of prctl fail in this process and its children, as it does in an emulator that lacks it.
bool refuse_prctl(std::uint32_t option) {
  std::array<sock_filter, 6> steps{{{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, SYS_prctl},
                                    {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, args)},
                                    {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, option},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EINVAL},
                                    {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}}};
  const sock_fprog filter{steps.size(), steps.data()};
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

}  // namespace

TEST_CASE("a job that is suspended for longer than the timeout goes on without an error") {
  const Sandbox sandbox;
  const Spec spec{.source = sandbox.numbers(1000), .batch_size = 5, .workers = 2, .timeout = 2};
  Child trainer([&] {
    Loader loader(spec);
    write_file(sandbox / "reading", "");
    while (!fs::exists(sandbox / "enough")) {
      if (labels(loader) != counting(1000)) return 1;
    }
    return labels(loader) == counting(1000) ? 0 : 1;
  });
  REQUIRE(eventually([&] { return fs::exists(sandbox / "reading"); }));
  std::vector<int> job = children_of(status().pid);
  job.insert(job.end(), {status().pid, trainer.pid()});
  for (const int pid : job) send(pid, SIGSTOP);
  // The time spent suspended is the fault that this test injects.
  ::sleep(3);
  for (const int pid : std::views::reverse(job)) send(pid, SIGCONT);
  const std::uint64_t before = status().queues.at(0).samples;
  CHECK(eventually([&] { return status().queues.at(0).samples > before + 200000; }));
  write_file(sandbox / "enough", "");
  CHECK(trainer.wait() == 0);
}

TEST_CASE("client, supervisor and workers killed together leave nothing in the next run's way") {
  const Sandbox sandbox;
  const Spec spec{.source = sandbox.numbers(100), .batch_size = 5, .workers = 2};
  for (int round = 0; round < 20; ++round) {
    const fs::path done = sandbox / concat("done-", round);
    const Child trainer([&] {
      Loader loader(spec);
      write_file(done, labels(loader) == counting(100) ? "right" : "wrong");
      return ::pause();
    });
    REQUIRE(eventually([&] { return common::read_file(done) == "right"; }));
    std::vector<int> job = children_of(status().pid);
    job.insert(job.begin(), {status().pid, trainer.pid()});
    // All are stopped first, so that none can clean up after another, or exit before its signal.
    for (const int pid : job) send(pid, SIGSTOP);
    for (const int pid : std::views::reverse(job)) send(pid, SIGKILL);
    REQUIRE(all_gone(job));
  }
  CHECK(eventually([] { return !fs::exists(concat("/dev/shm/stoker-ring-", ::geteuid())); }));
}

TEST_CASE("batches of 147 MiB work with a /dev/shm of 64 MiB") {
  const Sandbox sandbox;
  const Spec spec{
      .source = sandbox.numbers(512),
      .ops = {{"image", {ops::resize({224, 672}, {.interpolation = "nearest"}), ops::cast("float32")}}},
      .batch_size = 256};
  const Result result = sandbox.capture([&] {
    if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        ::mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=64m") != 0) {
      return kCannot;
    }
    Loader loader(spec);
    int right = 0;
    for (const Batch& batch : loader) right += batch["image"].span<float>().back() == 255 ? 1 : 0;
    return right == 2 ? 0 : 1;
  });
  if (result.code == kCannot) return skip("it needs the right to make a mount namespace");
  CAPTURE(result.err);
  CHECK(result.code == 0);
}

TEST_CASE("a system that cannot tie workers to the daemon is refused at open, by name") {
  for (const auto& lacking : {std::pair{PR_SET_CHILD_SUBREAPER, "PR_SET_CHILD_SUBREAPER"},
                              std::pair{PR_SET_PDEATHSIG, "PR_SET_PDEATHSIG"}}) {
    const Sandbox sandbox;
    const Spec spec{.source = sandbox.numbers(10), .batch_size = 5};
    const Result result = sandbox.capture([&] {
      if (!refuse_prctl(lacking.first)) return kCannot;
      try {
        const Loader loader(spec);
      } catch (const DaemonUnavailable& error) {
        common::write_all(STDOUT_FILENO, error.what());
      }
      return 0;
    });
    if (result.code == kCannot) return skip("it needs seccomp filters");
    CAPTURE(result.out, result.err);
    CHECK_THAT(result.out, has(concat("refuses prctl(", lacking.second, ")")));
  }
}

TEST_CASE("a client of another version, or one that sends invalid bytes or nothing, disturbs no other") {
  const Sandbox sandbox;
  Loader loader({.source = sandbox.numbers(100), .batch_size = 5});
  std::list<common::Fd> silent;
  for (int i = 0; i < 50; ++i) silent.push_back(common::connect_to(common::socket_path()));
  REQUIRE(common::write_all(silent.front().get(),
                            frame_header(proto::kProtocolVersion, 1000) + "half a message"));

  CHECK_THAT(answer_to(frame_header(99, 0)), has("it speaks version 99"));
  CHECK_THAT(answer_to(frame_header(proto::kProtocolVersion, 1U << 31U)), has("past the limit of 256.0 MiB"));
  CHECK_THAT(answer_to("GET / HTTP/1"), has("does not speak"));
  CHECK_THAT(answer_to(frame(proto::encode(proto::Killed{}))), has("out of turn"));
  proto::Open open;
  open.spec = proto::Document::parse(R"({"source": {}, "batch_size": 1})");
  CHECK_THAT(answer_to(frame(proto::encode(open))), has("incomplete"));
  CHECK(labels(loader) == counting(100));
  CHECK(status().queues.size() == 1);
}

TEST_CASE("a daemon of another version is named") {
  const Sandbox sandbox;
  fs::create_directories(sandbox / "run");
  const Child daemon([] {
    std::signal(SIGPIPE, SIG_IGN);
    const common::Fd listener = common::listen_at(common::socket_path());
    std::list<common::Fd> clients;
    for (;; ::usleep(1000)) {
      if (common::Fd client{::accept(listener.get(), nullptr, nullptr)}) {
        common::write_all(client.get(), frame_header(99, 0));
        clients.push_back(std::move(client));
      }
    }
    return 0;
  });
  REQUIRE(eventually([] { return client::Connection::find().has_value(); }));
  CHECK_THROWS_WITH(Loader({.source = sandbox.numbers(4), .batch_size = 1}),
                    has("it speaks version 99") && has("STOKER_SOCKET"));
}

TEST_CASE("another user is turned away by both ends, even where the socket lets them in") {
  if (::geteuid() != 0) return skip("it needs root, to become another user");
  const Sandbox sandbox;
  const Spec spec{.source = sandbox.numbers(4), .batch_size = 1};
  Loader loader(spec);
  CHECK(fs::status(sandbox / "run").permissions() == fs::perms::owner_all);
  for (const char* name : {"", "run", "run/socket"}) fs::permissions(sandbox / name, fs::perms::all);
  const Result result = sandbox.capture([&] {
    if (::chdir("/") != 0 || ::setuid(65534) != 0) return 1;
    common::Channel channel(common::connect_to(common::socket_path()));
    std::optional<common::Received> answer;
    eventually([&] { return (answer = channel.try_receive()).has_value(); });
    common::write_all(STDOUT_FILENO, std::get<proto::Refused>(answer.value().message).text);
    return static_cast<int>(Loader(spec).size());
  });
  CHECK(result.out == "it belongs to uid 0");
  CHECK_THAT(result.err, has("belongs to uid 0: set STOKER_SOCKET"));
}

TEST_CASE("a queue past the limit is refused, and the others go on") {
  const Sandbox sandbox;
  const Spec spec{.source = sandbox.numbers(4), .batch_size = 4, .workers = 1, .capacity = 1};
  // Each loader has six descriptors.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  if (::setrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur < 2048)
    return skip("it needs 2,048 descriptors");
  std::list<Loader> loaders;
  while (loaders.size() < 256) loaders.emplace_back(spec);
  CHECK_THROWS_WITH(Loader(spec), has("256 open queues, the limit"));
  CHECK(labels(loaders.front()) == counting(4));
}

}  // namespace stoker::test

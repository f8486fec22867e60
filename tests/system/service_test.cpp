#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstddef>

#include "client/src/queue/connection.hpp"
#include "proto/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/system/harness.hpp"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using proto::concat;

/// A service manager's end of NOTIFY_SOCKET.
class FakeManager {
 public:
  explicit FakeManager(const std::string& name)
      : socket_(::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)),
        variable_("NOTIFY_SOCKET", name) {
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    REQUIRE(name.size() < sizeof(address.sun_path));
    std::replace_copy(name.begin(), name.end(), address.sun_path, '@', '\0');
    REQUIRE(::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address),
                   offsetof(sockaddr_un, sun_path) + name.size()) == 0);
  }

  /// Returns the next message that has arrived, or "".
  [[nodiscard]] std::string take() const {
    std::string text(256, '\0');
    text.resize(std::max<ssize_t>(::recv(socket_.get(), text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  common::Fd socket_;
  ScopedVariable variable_;
};

/// Runs stokerd in the foreground, with its standard error in a file. The constructor waits until it answers.
class Service {
 public:
  /// With `journal`, JOURNAL_STREAM names that file.
  Service(const Sandbox& sandbox, std::vector<std::string> options, bool journal = false)
      : errors_(sandbox / "service-errors"), child_([&] {
          ::dup2(::creat(errors_.c_str(), 0600), STDERR_FILENO);
          if (struct stat info{}; journal && ::fstat(STDERR_FILENO, &info) == 0)
            ::setenv("JOURNAL_STREAM", concat(info.st_dev, ":", info.st_ino).c_str(), 1);
          options.insert(options.begin(), "stokerd");
          return exec(options);
        }) {
    REQUIRE(eventually([] { return client::Connection::find().has_value(); }));
    REQUIRE(status().pid == pid());
  }

  [[nodiscard]] int pid() const { return child_.pid(); }
  [[nodiscard]] std::string errors() const { return common::read_file(errors_).value(); }
  int wait() { return child_.wait(); }
  /// Stops the daemon, and returns its standard error.
  std::string finish() {
    send(pid(), SIGTERM);
    CHECK(wait() == 0);
    return errors();
  }

 private:
  fs::path errors_;
  Child child_;
};

std::vector<std::string> records_in(const std::string& log) {
  std::vector<std::string> lines;
  std::istringstream in(log);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

/// Makes the daemon log at every level: one queue is refused, and another is killed by a bad file of this
/// name.
void cause_trouble(const Sandbox& sandbox, const std::string& name = "bad.jpg") {
  CHECK_THROWS_AS(Loader({.source = sources::image_folder(sandbox / "nowhere"), .batch_size = 1}), SpecError);
  write_file(sandbox / "broken/cat" / name, "no image");
  Loader loader({.source = sources::image_folder(sandbox / "broken"),
                 .ops = training_ops(),
                 .batch_size = 1,
                 .workers = 1});
  CHECK(read_until_killed(loader).reason() == Reason::sample_error);
  CHECK(eventually([] { return status().queues.back().error.has_value(); }));
}

}  // namespace

TEST_CASE("a service manager hears when the daemon listens, and when it leaves") {
  const Sandbox sandbox;
  // The folder's path is unique to the test, so it also makes a unique abstract name.
  const FakeManager manager(concat(GENERATE("", "@"), (sandbox / "notify").string()));
  Child daemon([] { return exec({"stokerd"}); });
  std::string heard;
  REQUIRE(eventually([&] { return !(heard = manager.take()).empty(); }));
  CHECK(heard == "READY=1");
  CHECK(status().pid == daemon.pid());

  CHECK_THAT(sandbox.run({"stokerd"}).err, has("another daemon runs"));
  CHECK(manager.take().empty());

  send(daemon.pid(), SIGTERM);
  CHECK(daemon.wait() == 0);
  CHECK(manager.take() == "STOPPING=1");
}

TEST_CASE("a daemon that a client starts says nothing to the trainer's service manager") {
  const Sandbox sandbox;
  const FakeManager manager(sandbox / "notify");
  Loader({.source = sandbox.numbers(10), .batch_size = 5}).close();
  const int daemon = status().pid;
  send(daemon, SIGTERM);
  REQUIRE(all_gone({daemon}));
  CHECK(manager.take().empty());
}

TEST_CASE("a daemon that cannot reach its service manager says so, and serves") {
  const Sandbox sandbox;
  const ScopedVariable variable("NOTIFY_SOCKET",
                                sandbox / GENERATE(std::string("none"), std::string(200, 'x')));
  Service service(sandbox, {});
  CHECK_THAT(service.finish(), has("warning: cannot send READY=1 to NOTIFY_SOCKET"));
}

TEST_CASE("a queue that outlasts the stop timeout is killed and told why, whatever its restarts") {
  const Sandbox sandbox;
  const std::string seconds = GENERATE("0", "0.3");
  Service service(sandbox, {"--stop-timeout", seconds});
  Loader loader({.source = sandbox.numbers(10), .batch_size = 5, .workers = 2, .restarts = 3});
  // A rate shows that the daemon's clock has ticked. Time before the signal must not count towards the
  // timeout.
  REQUIRE(eventually(
      [&] { return labels(loader) == counting(10) && status().queues.at(0).samples_per_second > 0; }));
  const std::vector<int> family = children_of(service.pid());

  send(service.pid(), SIGTERM);
  const QueueKilled error = read_until_killed(loader);
  CHECK(error.reason() == Reason::stopped);
  CHECK_THAT(error.what(), has(concat("--stop-timeout of ", seconds, " s")));
  CHECK(service.wait() == 0);
  CHECK(all_gone(family));
}

TEST_CASE("within the stop timeout a queue is served, and the daemon leaves with it") {
  const Sandbox sandbox;
  Service service(sandbox, {"--stop-timeout", "3600"});
  Loader loader({.source = sandbox.numbers(100), .batch_size = 5, .capacity = 2});
  send(service.pid(), SIGTERM);
  REQUIRE(eventually([&] { return service.errors().find("for 3600 s at most") != std::string::npos; }));
  REQUIRE(eventually(
      [&] { return labels(loader) == counting(100) && status().queues.at(0).samples_per_second > 0; }));
  CHECK(labels(loader) == counting(100));
  loader.close();
  CHECK(service.wait() == 0);
}

TEST_CASE("the log has the records of its level and above") {
  const std::vector<std::string> levels{"debug", "info", "warning", "error", "off"};
  const std::size_t chosen = GENERATE(0, 1, 2, 3, 4);
  const Sandbox sandbox;
  const ScopedVariable overridden("STOKER_LOG_LEVEL", "warning");
  Service service(sandbox, {"--log-level", levels[chosen]});
  cause_trouble(sandbox);
  const std::string log = service.finish();
  for (std::size_t level = 0; level < 4; ++level) {
    INFO(levels[level] << " at " << levels[chosen] << ":\n" << log);
    CHECK((log.find(concat("] ", levels[level], ": ")) != std::string::npos) == (level >= chosen));
  }
}

TEST_CASE("STOKER_LOG_LEVEL reaches a daemon that a client starts") {
  const Sandbox sandbox;
  {
    const ScopedVariable level("STOKER_LOG_LEVEL", "loud");
    CHECK_THROWS_WITH(Loader({.source = sandbox.numbers(10), .batch_size = 5}),
                      has("STOKER_LOG_LEVEL must be debug, info, warning, error or off, not \"loud\""));
  }
  const ScopedVariable level("STOKER_LOG_LEVEL", "debug");
  const Loader loader({.source = sandbox.numbers(10), .batch_size = 5});
  CHECK_THAT(common::read_file(sandbox / "cache/stokerd.log").value(), has("debug: started pid"));
}

TEST_CASE("in the journal a record has a priority and no time, and a file's name forges none") {
  const Sandbox sandbox;
  Service service(sandbox, {"--log-level=debug"}, true);
  cause_trouble(sandbox, "a\n<0>forged\r\x1b[2J\xff.jpg");
  // The journal would take what lies past 48 KiB for a record of its own.
  const fs::path endless = sandbox / (std::string(20'000, '\x01') + "end");
  CHECK_THROWS_AS(Loader({.source = sources::image_folder(endless), .batch_size = 1}), SpecError);
  const std::string log = service.finish();

  CHECK_THAT(log, has("<6>Stoker ") && has("<7>started pid") && has("<4>queue 1: ") && has("<3>queue 2: "));
  CHECK_THAT(log, has(R"(a\x0a<0>forged\x0d\x1b[2J\xff.jpg)") && has("bytes left out") && has(R"(\x01end)"));
  for (const std::string& record : records_in(log)) {
    INFO(record.substr(0, 200));
    CHECK(std::string_view("<3> <4> <6> <7>").find(record.substr(0, 3)) != std::string::npos);
    CHECK(record.size() < 48 * 1024);
  }
}

TEST_CASE("a JOURNAL_STREAM that is not standard error changes nothing") {
  const Sandbox sandbox;
  const ScopedVariable inherited("JOURNAL_STREAM", "8:12345");
  Service service(sandbox, {});
  CHECK_THAT(records_in(service.finish()).at(0),
             Catch::Matchers::Matches(
                 concat(R"(\d{4}-\d\d-\d\d [\d:.]{12} stokerd\[)", service.pid(), R"(\] info: Stoker .*)")));
}

TEST_CASE("a log file rotates, also for a daemon that has left its directory") {
  const Sandbox sandbox;
  write_file(sandbox / "logs/daemon.1.log", "older");
  write_file(sandbox / "logs/daemon.2.log", "old");
  write_file(sandbox / "logs/daemon.3.log", "oldest");
  write_file(sandbox / "logs/daemon.log", "full");
  constexpr std::uintmax_t kNearlyFull = (10U << 20U) - 10;
  fs::resize_file(sandbox / "logs/daemon.log", kNearlyFull);

  const Result started = sandbox.capture([&] {
    fs::current_path(sandbox / "logs");
    return exec({"stokerd", "--background", "--log-file", "daemon.log"});
  });
  REQUIRE(started.code == 0);
  // By the time that it answers, it has logged its start.
  const int daemon = status().pid;
  CHECK_THAT(common::read_file(sandbox / "logs/daemon.log").value(), has(concat(daemon, "] info: Stoker ")));
  CHECK(fs::file_size(sandbox / "logs/daemon.1.log") == kNearlyFull);
  CHECK(common::read_file(sandbox / "logs/daemon.2.log") == "older");
  CHECK(common::read_file(sandbox / "logs/daemon.3.log") == "old");
  CHECK_FALSE(fs::exists(sandbox / "logs/daemon.4.log"));
  CHECK_FALSE(fs::exists(sandbox / "cache/stokerd.log"));
}

TEST_CASE("a log file that cannot be used is refused, and no socket is left") {
  const Sandbox sandbox;
  write_file(sandbox / "file", "");
  REQUIRE(::mkfifo((sandbox / "fifo").c_str(), 0600) == 0);
  const fs::path path = sandbox / GENERATE("fifo", "file/log");
  const Result result = sandbox.run({"stokerd", "--log-level=off", "--log-file", path});
  CHECK(result.code == 1);
  CHECK_THAT(result.err, has("--log-file: ") && has(path));
  CHECK(fs::is_empty(sandbox / "run"));
}

TEST_CASE("a daemon whose log is beyond the limit on file size goes on") {
  const Sandbox sandbox;
  const Child daemon([&] {
    const rlimit nothing{0, 0};
    ::setrlimit(RLIMIT_FSIZE, &nothing);
    ::dup2(::open("/dev/null", O_WRONLY), STDERR_FILENO);
    return exec({"stokerd", "--log-file", sandbox / "log"});
  });
  REQUIRE(eventually([] { return client::Connection::find().has_value(); }));
  CHECK(status().pid == daemon.pid());
}

TEST_CASE("a wrong value for stokerd is refused, by the name of its option") {
  const Sandbox sandbox;
  const std::vector<std::pair<std::string, std::string>> wrong{
      {"--stop-timeout", "-1"}, {"--stop-timeout", "nan"}, {"--stop-timeout", "5m"}, {"--idle-exit", "0"},
      {"--idle-exit", "inf"},   {"--log-level", "loud"},   {"--log-file", ""}};
  for (const auto& [option, value] : wrong) {
    const Result result = sandbox.run({"stokerd", option, value});
    CHECK(result.code == 2);
    CHECK_THAT(result.err, has(option + " must be ") && has(concat("not \"", value, "\"")));
  }
}

}  // namespace stoker::test

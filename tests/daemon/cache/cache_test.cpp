#include "daemon/cache/cache.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "common/fd.hpp"
#include "daemon/cache/stamp.hpp"
#include "tests/daemon/sources/source_fixture.hpp"
#include "tests/support/catch.hpp"

namespace stoker::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using daemon::Append;
using daemon::Cache;

struct CacheFixture : SourceFixture {
  std::string contents = "first";
  std::atomic<int> builds = 0;
  std::function<void()> while_building = [] {};
  daemon::CacheRequest request{.kind = "test",
                               .path = dir.path(),
                               .version = 1,
                               .usable = [this](std::string_view payload) { return payload == contents; },
                               .build =
                                   [this](const Append& append) {
                                     ++builds;
                                     append(contents);
                                     while_building();
                                   }};

  std::string payload() { return std::string(Cache(heard).open_or_build(request).payload); }

  /// Lists the files in the cache directory, except for the locks.
  [[nodiscard]] std::vector<fs::path> files() const {
    std::vector<fs::path> found;
    for (const auto& entry : fs::directory_iterator(cache)) {
      if (entry.path().extension() != ".lock") found.push_back(entry.path());
    }
    return found;
  }
};

TEST_CASE_METHOD(CacheFixture, "a cached file is built once, in a private directory") {
  CHECK(payload() == "first");
  CHECK(payload() == "first");
  CHECK(builds == 1);
  CHECK(files().size() == 1);
  CHECK(fs::status(cache).permissions() == fs::perms::owner_all);
  CHECK(heard.warnings.empty());
}

TEST_CASE_METHOD(CacheFixture, "a cached file is keyed by its kind and canonical path") {
  payload();
  fs::create_directory_symlink(dir.path(), dir / "link");
  request.path = dir / "link" / ".";
  payload();
  CHECK(builds == 1);
  request.kind = "other";
  payload();
  request.path = cache;
  payload();
  CHECK(files().size() == 3);
}

TEST_CASE_METHOD(CacheFixture, "a stale file is replaced without disturbing those who map it") {
  const daemon::CachedFile held = Cache(heard).open_or_build(request);
  contents = "second";
  CHECK(payload() == "second");
  CHECK(std::string(held.payload) == "first");
  CHECK(files().size() == 1);
}

TEST_CASE_METHOD(CacheFixture, "a cached file of another version is rebuilt") {
  payload();
  request.version = 2;
  payload();
  CHECK(builds == 2);
}

TEST_CASE_METHOD(CacheFixture, "a cached file that is changed or cut at any byte is rebuilt") {
  request.usable = [](std::string_view) { return true; };
  payload();
  const fs::path file = files().at(0);
  const std::string whole = common::read_file(file).value_or("");
  REQUIRE_FALSE(whole.empty());
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, at)}) {
      write_file(file, damaged);
      builds = 0;
      REQUIRE(payload() == "first");
      REQUIRE(builds == 1);
    }
  }
}

TEST_CASE_METHOD(CacheFixture, "a build that throws leaves nothing") {
  while_building = [] { throw std::runtime_error("bad data"); };
  CHECK_THROWS_WITH(payload(), "bad data");
  CHECK(files().empty());
}

TEST_CASE_METHOD(CacheFixture, "a builder that is killed leaves no half file and no held lock") {
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    while_building = [] { std::raise(SIGKILL); };
    payload();
    ::_exit(0);
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK(WIFSIGNALED(status));
  // A filesystem without O_TMPFILE keeps the temporary file until the next build.
  for (const fs::path& file : files()) CHECK(file.extension() == ".part");
  CHECK(payload() == "first");
  CHECK(builds == 1);
  CHECK(files().size() == 1);
}

TEST_CASE_METHOD(CacheFixture, "eight openers at once build once, and the rest say that they wait") {
  std::atomic<int> waiting = 0;
  std::atomic<int> served = 0;
  while_building = [&] { eventually([&] { return waiting == 7; }); };
  std::vector<std::jthread> openers(8);
  for (std::jthread& opener : openers) {
    opener = std::jthread([&] {
      RecordingReporter own;
      own.on_progress = [&] { waiting += own.count("waiting") == 1 ? 1 : 0; };
      if (Cache(own).open_or_build(request).payload == "first") ++served;
    });
  }
  openers.clear();
  CHECK(builds == 1);
  CHECK(waiting == 7);
  CHECK(served == 8);
}

TEST_CASE_METHOD(CacheFixture, "an unwritable cache warns once and builds in memory") {
  write_file(cache, "in the way");
  const auto descriptors = open_descriptors();
  Cache opened(heard);
  const daemon::CachedFile first = opened.open_or_build(request);
  const daemon::CachedFile second = opened.open_or_build(request);
  CHECK(std::string(first.payload) == "first");
  CHECK(std::string(second.payload) == "first");
  CHECK(open_descriptors() == descriptors);
  REQUIRE(heard.warnings.size() == 1);
  CHECK_THAT(heard.warnings[0], has(cache) && has("STOKER_CACHE_DIR"));
}

TEST_CASE_METHOD(CacheFixture, "a disk that fills during a build warns and builds in memory") {
  // A limit on file size simulates the full disk. It applies to memory files too, so the warning lifts it.
  rlimit before{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit small{4096, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  heard.on_warning = [&] { ::setrlimit(RLIMIT_FSIZE, &before); };
  contents.assign(10000, 'x');
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &small) == 0);
  const std::string built = payload();
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK(built == contents);
  CHECK(heard.warnings.size() == 1);
  CHECK(files().empty());
}

TEST_CASE("only a timestamp that a change could repeat is waited out") {
  const auto wait = [](std::int64_t seconds, std::int64_t nanoseconds) {
    return daemon::time_to_settle({1, seconds, nanoseconds},
                                  std::chrono::system_clock::time_point(1000s + 500ms));
  };
  CHECK(wait(1000, 495'000'000) == 15ms);
  CHECK(wait(1000, 400'000'000) == 0ms);
  CHECK(wait(1000, 0) == 1520ms);
  CHECK(wait(998, 0) == 0ms);
  CHECK(wait(1001, 1) == 20ms);
  CHECK(wait(INT64_MAX, 0) == 0ms);
}

}  // namespace
}  // namespace stoker::test

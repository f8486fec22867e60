#include "daemon/cache/store.hpp"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/random.hpp"
#include "daemon/cache/cache.hpp"
#include "tests/daemon/sources/source_fixture.hpp"
#include "tests/support/catch.hpp"

namespace stoker::test {
namespace {

using daemon::Store;

enum class Found : std::uint8_t { nothing, right, wrong };

Store::Entry entry_for(std::uint64_t key) { return {key, 3, 10 + static_cast<std::int64_t>(key % 7)}; }

std::uint8_t value_for(std::uint64_t key, std::int64_t row) {
  return static_cast<std::uint8_t>(common::derive(key, row));
}

void save(Store& store, std::uint64_t key) {
  const Store::Entry entry = entry_for(key);
  std::vector<std::uint8_t> rows;
  for (std::int64_t row = 0; row < entry.rows; ++row)
    rows.insert(rows.end(), entry.stride(), value_for(key, row));
  store.save(entry, rows.data());
}

/// Loads the entry's last two rows.
Found look_up(Store& store, std::uint64_t key) {
  const Store::Entry entry = entry_for(key);
  std::vector<std::uint8_t> rows(2 * entry.stride());
  if (!store.load(entry, 1, 2, rows.data())) return Found::nothing;
  for (std::int64_t i = 0; i < 2 * entry.row_bytes; ++i) {
    const std::int64_t row = i / entry.row_bytes;
    if (rows[row * entry.stride() + i % entry.row_bytes] != value_for(key, row + 1)) return Found::wrong;
  }
  return Found::right;
}

Store open_store(const std::string& source = "photos", std::uint64_t version = 1) {
  return Store({"seek", version, source});
}

/// Returns how many of the keys below `count` load with the right contents.
std::uint64_t tally(Store store, std::uint64_t count, Found found) {
  std::uint64_t total = 0;
  for (std::uint64_t key = 0; key < count; ++key) total += look_up(store, key) == found ? 1 : 0;
  return total;
}

void fill(Store store, std::uint64_t count) {
  for (std::uint64_t key = 0; key < count; ++key) save(store, key);
}

std::vector<std::string> sources() {
  std::vector<std::string> found;
  for (const common::CacheFile& file : common::list_cache_files()) found.push_back(file.source);
  std::ranges::sort(found);
  return found;
}

TEST_CASE_METHOD(SourceFixture, "a store gives back what was saved, and nothing else") {
  fill(open_store(), 5000);
  CHECK(tally(open_store(), 6000, Found::right) == 5000);
  CHECK(tally(open_store(), 6000, Found::nothing) == 1000);
  const std::uint64_t bytes = common::list_cache_files().at(0).bytes;
  fill(open_store(), 5000);
  CHECK(common::list_cache_files().at(0).bytes == bytes);
  CHECK(tally(open_store("others"), 10, Found::nothing) == 10);
  CHECK(tally(open_store("photos", 2), 10, Found::nothing) == 10);
}

TEST_CASE_METHOD(SourceFixture, "writers that race for a store share one copy of each entry") {
  fill(open_store("alone"), 2000);
  std::vector<std::jthread> writers(4);
  for (std::jthread& writer : writers) writer = std::jthread([] { fill(open_store(), 2000); });
  writers.clear();
  CHECK(tally(open_store(), 2000, Found::wrong) == 0);
  // A writer gives up if the lock's holder is kept off the CPU, so a few entries may be missing.
  fill(open_store(), 2000);
  CHECK(tally(open_store(), 2000, Found::right) == 2000);
  const auto files = common::list_cache_files();
  CHECK(files.at(1).bytes < files.at(0).bytes * 3 / 2);
}

TEST_CASE_METHOD(SourceFixture, "a store that is changed or cut at any byte gives nothing wrong") {
  fill(open_store(), 5);
  const std::filesystem::path path = common::list_cache_files().at(0).path;
  const std::string whole = common::read_file(path).value();
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {changed, whole.substr(0, at)}) {
      write_file(path, damaged);
      REQUIRE(tally(open_store(), 5, Found::wrong) == 0);
      fill(open_store(), 5);
      REQUIRE(tally(open_store(), 5, Found::wrong) == 0);
    }
  }
}

TEST_CASE_METHOD(SourceFixture, "a store whose writers are killed is fixed by the next") {
  constexpr std::uint64_t kKeys = 20000;
  for (int round = 1; round <= 20; ++round) {
    const pid_t child = ::fork();
    REQUIRE(child >= 0);
    if (child == 0) {
      fill(open_store(), kKeys);
      ::_exit(0);
    }
    CHECK(eventually([&] {
      Store reader = open_store();
      return look_up(reader, round * 100L) == Found::right;
    }));
    ::kill(child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  }
  CHECK(tally(open_store(), kKeys, Found::wrong) == 0);
  fill(open_store(), kKeys);
  CHECK(tally(open_store(), kKeys, Found::right) == kKeys);
}

TEST_CASE_METHOD(SourceFixture, "a store on a disk that fills keeps what it has, and goes on later") {
  // A limit on file size simulates the full disk.
  rlimit before{};
  REQUIRE(::getrlimit(RLIMIT_FSIZE, &before) == 0);
  const rlimit small{10000, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(::setrlimit(RLIMIT_FSIZE, &small) == 0);
  fill(open_store(), 500);
  ::setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  CHECK(tally(open_store(), 20, Found::right) == 20);
  CHECK(tally(open_store(), 500, Found::nothing) > 300);
  fill(open_store(), 500);
  CHECK(tally(open_store(), 500, Found::right) == 500);
}

TEST_CASE_METHOD(SourceFixture,
                 "the cache directory stays within its budget, at the cost of the longest unused") {
  const ScopedVariable budget("STOKER_CACHE_SIZE", "16KiB");
  fill(open_store("a"), 20);
  fill(open_store("b"), 20);
  fill(open_store("c"), 20);
  const auto age = [](const std::string& source, int hours) {
    for (const common::CacheFile& file : common::list_cache_files()) {
      if (file.source != source) continue;
      last_write_time(file.path, std::filesystem::file_time_type::clock::now() - std::chrono::hours(hours));
    }
  };
  Store held = open_store("a");
  REQUIRE(look_up(held, 0) == Found::right);
  age("a", 3);
  age("b", 2);
  fill(open_store("d"), 50);
  CHECK(sources() == std::vector<std::string>{"a", "c", "d"});

  fill(open_store("d"), 1000);
  CHECK(sources() == std::vector<std::string>{"a", "d"});
  const auto files = common::list_cache_files();
  CHECK(files.at(0).bytes + files.at(1).bytes <= 12 << 10);
  CHECK(tally(open_store("d"), 50, Found::right) == 50);
}

TEST_CASE_METHOD(SourceFixture, "an index beyond the budget is used but not kept, with a warning") {
  const ScopedVariable budget("STOKER_CACHE_SIZE", "1KiB");
  const std::string payload(2000, 'x');
  const daemon::CachedFile built =
      daemon::Cache(heard).open_or_build({"test", "big", 1, [](std::string_view) { return true; },
                                          [&](const daemon::Append& append) { append(payload); }});
  CHECK(built.payload == payload);
  CHECK(sources().empty());
  CHECK_THAT(heard.warnings.at(0), has("STOKER_CACHE_SIZE"));
}

}  // namespace
}  // namespace stoker::test

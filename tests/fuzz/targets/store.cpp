// An input is the file of a store in the cache directory, such as that of the videos' indexes.

#include "daemon/cache/store.hpp"

#include "common/fd.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz::store_target {
namespace {

using daemon::Store;

constexpr std::uint64_t kKeys = 6;

/// Saves each key's row unless it loads, and returns whether all did. The fuzzer can forge a checksum, so
/// only a row that has just been saved has a known value.
bool load_or_save() {
  Store store({.kind = "video", .version = 1, .source = "videos", .budget = 1U << 20U});
  bool had_all = true;
  for (std::uint64_t key = 1; key <= kKeys; ++key) {
    const Store::Entry entry{key, 1, 16};
    std::vector<std::uint8_t> loaded(entry.stride());
    if (store.load(entry, 0, 1, loaded.data())) continue;
    had_all = false;
    std::vector<std::uint8_t> saved(entry.stride(), key);
    if (store.save(entry, saved.data()) && store.load(entry, 0, 1, loaded.data()))
      STOKER_CHECK(loaded == saved);
  }
  return had_all;
}

/// Returns the path of the store's file, which it makes at the first call.
const std::filesystem::path& store_path() {
  static const test::TempDir folder;
  static const std::filesystem::path path = [] {
    const test::ScopedVariable cache("STOKER_CACHE_DIR", folder / "cache");
    load_or_save();
    for (const auto& file : std::filesystem::directory_iterator(folder / "cache")) {
      if (file.file_size() > 0) return file.path();
    }
    throw std::runtime_error("the store has made no file");
  }();
  return path;
}

std::vector<std::string> seeds() { return {common::read_file(store_path()).value()}; }

bool run(std::string_view input) {
  const test::ScopedVariable cache("STOKER_CACHE_DIR", store_path().parent_path());
  std::filesystem::remove(store_path());
  test::write_file(store_path(), input);
  const bool had_all = load_or_save();
  load_or_save();
  return had_all;
}

const Target target{"store", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::store_target

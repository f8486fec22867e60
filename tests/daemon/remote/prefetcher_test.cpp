#include "daemon/remote/pages/prefetcher.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/cache/mapped_file.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::daemon::prefetcher_test {

TEST_CASE("pages that lie close are joined, in the order of need") {
  const std::vector<Object> objects(2, {.target = {}, .ranged = true});
  const Object* a = objects.data();
  const Object* b = a + 1;
  std::vector<Page> pages{{b, 9}, {a, 50}, {a, 7}, {a, 48}, {b, 8}, {a, 3}};
  for (std::uint64_t number = 1000; number < 1200; ++number) pages.push_back({a, number});
  CHECK(join_pages(pages) ==
        std::vector<PageRun>{{{b, 8}, 10}, {{a, 48}, 51}, {{a, 3}, 8}, {{a, 1000}, 1128}, {{a, 1128}, 1200}});
}

TEST_CASE("the prefetch buffer keeps a page until its last read, and then reuses its room") {
  const Object object{.target = {}, .identity = 7};
  const Page page{&object, 0};
  const std::string bytes(kPageBytes, 'a');
  std::string found(kPageBytes, '\0');
  PrefetchBuffer buffer;
  const auto crowd = [&] {
    for (std::uint64_t number = 1; number < 1000; ++number) buffer.put({&object, number}, found);
  };
  REQUIRE(buffer.await(page, 5));
  CHECK(buffer.wait(page, {}, 0) == 5U);
  CHECK_FALSE(buffer.load(page, found.data()));
  buffer.put(page, bytes);
  CHECK_FALSE(buffer.wait(page, {}, 0));
  CHECK(buffer.retain(page));
  buffer.release(page);
  crowd();
  CHECK((buffer.load(page, found.data()) && found == bytes));
  buffer.release(page);
  crowd();
  CHECK_FALSE(buffer.load(page, found.data()));
}

/// Saves the first 100 of an object's 200 pages, each filled with its number.
struct SavedPages {
  SavedPages() {
    PageStore writer(PageStore::for_shards_beside(objects[0]));
    for (std::uint64_t number = 0; number < 100; ++number)
      writer.save({objects.data(), number}, std::string(kPageBytes, static_cast<char>(number)));
    writer.flush();
  }

  [[nodiscard]] PageRun run(std::uint64_t first, std::uint64_t end) const {
    return {{objects.data(), first}, end};
  }

  test::TempDir folder;
  test::ScopedVariable directory{"STOKER_CACHE_DIR", folder.path().string()};
  std::vector<Object> objects{{.target = {}, .version = {200 * kPageBytes, ""}, .identity = 7}};
};

TEST_CASE_METHOD(SavedPages, "a run of pages counts as stored only if all of it is") {
  PageStore store(PageStore::for_shards_beside(objects[0]));
  CHECK(store.read_ahead(run(60, 100)));
  CHECK_FALSE(store.read_ahead(run(99, 101)));
  CHECK_FALSE(store.read_ahead(run(150, 151)));
  for (const std::uint64_t number : {62, 63, 64, 99, 5})
    CHECK(store.load(run(number, 100)) == std::string(kPageBytes, static_cast<char>(number)));
  CHECK_FALSE(store.load(run(100, 101)));
}

TEST_CASE_METHOD(SavedPages, "stored pages that have left the page cache are read ahead") {
  const common::Fd file =
      common::open_file(std::filesystem::directory_iterator(folder.path())->path().c_str(), O_RDONLY);
  const MappedFile mapping = MappedFile::of(file.get()).value();
  const auto in_memory = [&] {
    const auto page = static_cast<std::size_t>(::getpagesize());
    std::vector<unsigned char> states((mapping.bytes().size() + page - 1) / page);
    REQUIRE(::mincore(const_cast<char*>(mapping.bytes().data()), mapping.bytes().size(), states.data()) == 0);
    return page * std::ranges::count(states, 1);
  };
  ::fsync(file.get());
  ::posix_fadvise(file.get(), 0, 0, POSIX_FADV_DONTNEED);
  if (in_memory() > 0)
    return test::skip("it needs a filesystem whose files can be dropped from the page cache");
  PageStore store(PageStore::for_shards_beside(objects[0]));
  REQUIRE(store.read_ahead(run(40, 90)));
  CHECK(test::eventually([&] { return in_memory() >= 50 * kPageBytes; }));
}

}  // namespace stoker::daemon::prefetcher_test

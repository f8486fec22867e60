#include "daemon/remote/pages/prefetcher.hpp"

#include <algorithm>
#include <map>

#include "common/processes.hpp"

namespace stoker::daemon {
namespace {

/// This is 2 MiB, which one connection transfers in about the time of a request's round trip.
constexpr std::uint64_t kLongestRun = 128;
/// Fetching this many unwanted pages costs less than another request.
constexpr std::uint64_t kWidestGap = 4;

bool extends(const PageRun& run, const Page& page) {
  if (page.object != run.first.object) return false;
  return !page.object->ranged ||
         (page.number <= run.end + kWidestGap && page.number < run.first.number + kLongestRun);
}

}  // namespace

std::vector<PageRun> join_pages(std::span<const Page> pages) {
  std::vector<std::pair<Page, std::size_t>> sorted;
  for (const Page& page : pages) sorted.emplace_back(page, sorted.size());
  std::ranges::sort(sorted);
  std::map<std::size_t, PageRun> by_first_use;
  for (auto next = sorted.begin(); next != sorted.end();) {
    PageRun run{next->first, next->first.number};
    std::size_t first_use = next->second;
    for (; next != sorted.end() && extends(run, next->first); ++next) {
      run.end = next->first.number + 1;
      first_use = std::min(first_use, next->second);
    }
    by_first_use.emplace(first_use, run);
  }
  std::vector<PageRun> runs;
  runs.reserve(by_first_use.size());
  for (const auto& [first_use, run] : by_first_use) runs.push_back(run);
  return runs;
}

Prefetcher::Prefetcher(PrefetchBuffer& prefetched, PageStore store, common::Seconds timeout)
    : prefetched_(prefetched), store_(std::move(store)), client_(timeout, true), thread_([this] { run(); }) {}

Prefetcher::~Prefetcher() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  client_.wake();
  thread_.join();
}

void Prefetcher::fetch(std::span<const Page> pages) {
  const std::vector<PageRun> runs = join_pages(pages);
  const std::scoped_lock lock(mutex_);
  queued_.insert(queued_.end(), runs.begin(), runs.end());
  client_.wake();
}

void Prefetcher::run() {
  common::become_background_thread("stoker-fetch");
  while (true) {
    {
      const std::scoped_lock lock(mutex_);
      if (stopping_) return;
      for (const PageRun& each : std::exchange(queued_, {})) request(each);
    }
    client_.step();
    store_.flush();
  }
}

void Prefetcher::request(const PageRun& run) {
  const auto take = [this](const Page& page, std::string_view bytes) {
    prefetched_.put(page, bytes);
    store_.save(page, bytes);
  };
  const auto failed = [this, run] {
    for (Page page = run.first; page.number < run.end; ++page.number) prefetched_.end_wait(page);
  };
  client_.add(get_pages(run, take, failed));
}

}  // namespace stoker::daemon

#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "daemon/remote/pages/page_store.hpp"
#include "daemon/remote/pages/prefetch_buffer.hpp"

namespace stoker::daemon {

/// Joins pages that lie close together. The runs are in the order in which they are first needed.
std::vector<PageRun> join_pages(std::span<const Page> pages);

/// A worker's thread that fetches pages into the prefetch buffer and the store while the worker decodes. It
/// reports no error. It only ends the wait for the pages, so a worker that needs one fetches it again and
/// gets the error itself.
class Prefetcher {
 public:
  Prefetcher(PrefetchBuffer& prefetched, PageStore store, common::Seconds timeout);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  /// Starts fetching pages for which PrefetchBuffer::await() has made room.
  void fetch(std::span<const Page> pages);

 private:
  void run();
  void request(const PageRun& run);

  PrefetchBuffer& prefetched_;
  PageStore store_;
  HttpClient client_;
  std::mutex mutex_;
  std::vector<PageRun> queued_;  ///< The mutex guards this and `stopping_`.
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace stoker::daemon

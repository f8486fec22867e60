#include "daemon/sources/shards/index/parallel_scan.hpp"

#include <algorithm>
#include <future>

#include "daemon/sources/shards/index/index_scan.hpp"
#include "daemon/sources/shards/index/index_writer.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// The shards that are left to scan. The threads take shards from it, and it collects their reports.
class ScanQueue final : public Reporter {
 public:
  ScanQueue(const Shards& shards, std::span<const std::size_t> numbers, std::size_t threads,
            common::Seconds timeout)
      : shards_(shards),
        left_(numbers),
        threads_(threads),
        timeout_(timeout),
        done_(shards.count() - numbers.size()) {}

  /// Returns the next shards to scan, or none at the end. Small shards come several at a time, so that their
  /// downloads overlap.
  std::span<const std::size_t> take() {
    constexpr std::uint64_t kEnoughBytes = std::uint64_t{256} << 20U;
    const std::scoped_lock lock(mutex_);
    const std::size_t most = std::min<std::size_t>((left_.size() + 2 * threads_ - 1) / (2 * threads_), 256);
    std::size_t count = 0;
    for (std::uint64_t bytes = 0; count < most && bytes < kEnoughBytes; ++count)
      bytes += shards_.state(left_[count]).size;
    return std::exchange(left_, left_.subspan(count)).first(count);
  }

  void count_done() {
    const std::scoped_lock lock(mutex_);
    ++done_;
  }

  /// Keeps the current exception if it is the first.
  void fail() {
    const std::scoped_lock lock(mutex_);
    if (!error_) error_ = std::current_exception();
  }

  /// Once a thread has failed, this throws in the others.
  void progress(const std::string& text) override {
    const std::scoped_lock lock(mutex_);
    if (error_) throw proto::BadSpec("another shard has failed");
    latest_ = text;
  }

  void warn(const std::string& text) override {
    const std::scoped_lock lock(mutex_);
    warnings_.push_back(text);
  }

  [[nodiscard]] common::Seconds timeout() const override { return timeout_; }

  void forward_reports(Reporter& reporter) {
    const std::scoped_lock lock(mutex_);
    for (const std::string& text : std::exchange(warnings_, {})) reporter.warn(text);
    reporter.progress(proto::concat(done_, " of ", shards_.count(), " shards are done",
                                    latest_.empty() ? "" : "; ", latest_));
  }

  /// Call this after the threads have ended.
  void throw_if_failed() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  const Shards& shards_;
  std::mutex mutex_;
  std::span<const std::size_t> left_;
  std::size_t threads_;
  common::Seconds timeout_;
  std::size_t done_;
  std::string latest_;
  std::vector<std::string> warnings_;
  std::exception_ptr error_;
};

void scan_from_queue(const ShardFormat& format, const Shards& all, ScanQueue& queue,
                     IndexJournal& journal) try {
  Cache cache(queue);
  for (std::span<const std::size_t> numbers; !(numbers = queue.take()).empty();) {
    Shards shards(all, numbers, queue);
    shards.begin_scan([](std::string_view /*start*/) { return true; }, queue);
    for (std::size_t shard = 0; shard < shards.count(); ++shard) {
      std::string index;
      const Append append = [&](std::string_view bytes) { index += bytes; };
      IndexWriter writer(format, true, append);
      writer.add(shards, shard, scan_shard(format, shards, shard, true, cache, queue));
      writer.finish();
      journal.append(index);
      shards.drop_inflated(shard);
      queue.count_done();
    }
  }
} catch (...) {
  queue.fail();
}

}  // namespace

void scan_in_parallel(const ShardFormat& format, const Shards& shards, std::span<const std::size_t> numbers,
                      std::size_t threads, IndexJournal& journal, Reporter& reporter) {
  ScanQueue queue(shards, numbers, threads, reporter.timeout());
  std::vector<std::future<void>> scans;
  while (scans.size() < std::min(threads, numbers.size()))
    scans.push_back(std::async(std::launch::async, [&] { scan_from_queue(format, shards, queue, journal); }));
  for (const std::future<void>& scan : scans) {
    while (scan.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready)
      queue.forward_reports(reporter);
  }
  queue.forward_reports(reporter);
  queue.throw_if_failed();
}

}  // namespace stoker::daemon

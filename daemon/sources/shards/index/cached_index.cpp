#include "daemon/sources/shards/index/cached_index.hpp"

#include "daemon/sources/shards/index/index_scan.hpp"
#include "daemon/sources/shards/index/index_writer.hpp"
#include "daemon/sources/shards/index/known_shards.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Adds to each report how many of the shards have been scanned.
class ScanProgress final : public Reporter {
 public:
  /// `reports_files` must be false if the files will be opened again, so that each is reported only once.
  ScanProgress(Reporter& inner, std::size_t total, bool reports_files)
      : inner_(inner), total_(total), reports_files_(reports_files) {}

  void progress(const std::string& text) override {
    inner_.progress(proto::concat(text, " (file ", std::min(done + 1, total_), " of ", total_, ")"));
  }
  void warn(const std::string& text) override { inner_.warn(text); }
  void opened_file(const std::string& path, std::uint64_t version) override {
    if (reports_files_) inner_.opened_file(path, version);
  }
  [[nodiscard]] common::Seconds timeout() const override { return inner_.timeout(); }

  std::size_t done = 0;

 private:
  Reporter& inner_;
  std::size_t total_;
  bool reports_files_;
};

std::uint64_t cached_index_version(const ShardFormat& format) { return 100 * kIndexVersion + format.version; }

bool is_index_of(const Shards& shards, const ShardFormat& format, std::string_view payload) try {
  const IndexDirectory directory(format, payload);
  if (directory.sections().size() != shards.count()) return false;
  for (std::size_t shard = 0; shard < shards.count(); ++shard) {
    if (directory.sections()[shard].copy_hash != shards.copy_hash(shard)) return false;
  }
  return true;
} catch (const BadIndex&) {
  return false;
}

void build_cached_index(const ShardFormat& format, Shards& shards, const Append& append, Cache& cache,
                        Reporter& reporter) {
  KnownShards known(format, shards, false, reporter);
  Cache::visit_all(format.kind, cached_index_version(format), [&](CachedFile file) {
    reporter.progress("checking the earlier indexes in the cache directory");
    if (known.learn_from(file.payload)) known.keep(std::move(file.mapping));
    return !known.has_all();
  });
  const std::vector<std::size_t> unknown = known.unknown();
  const bool scans_all = unknown.size() == shards.count();
  ScanProgress progress(reporter, unknown.size(), scans_all);
  // A scan downloads ahead, into the next shards of its list. So the known ones must not be in that list.
  std::optional<Shards> some;
  Shards& scanned = scans_all ? shards : some.emplace(shards, unknown, progress);
  scanned.begin_scan(format.is_compressed, progress);
  IndexWriter writer(format, false, append);
  for (std::size_t shard = 0; shard < shards.count(); ++shard) {
    std::optional<ShardTable> table = known.table_of(shard);
    if (table) {
      reporter.progress("copying the earlier index of " + shards.path(shard));
    } else {
      table = scan_shard(format, scanned, progress.done, false, cache, progress);
      ++progress.done;
    }
    writer.add(shards, shard, std::move(*table));
  }
  writer.finish();
  scanned.end_opening();
}

}  // namespace

CachedFile open_cached_index(const ShardFormat& format, Shards& shards, const std::string& origin,
                             Cache& cache, Reporter& reporter) {
  return cache.open_or_build(
      {.kind = std::string(format.kind),
       .path = origin,
       .version = cached_index_version(format),
       .usable = [&](std::string_view payload) { return is_index_of(shards, format, payload); },
       .build = [&](const Append& append) { build_cached_index(format, shards, append, cache, reporter); }});
}

}  // namespace stoker::daemon

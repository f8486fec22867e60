#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/cache/hash.hpp"
#include "daemon/sources/shards/shard_index.hpp"
#include "daemon/sources/shards/shard_scan.hpp"

namespace stoker::daemon {

/// The scan that builds an index. It writes the index as it goes, and holds the notes of only one shard in
/// memory.
class IndexScan final : public ShardScan {
 public:
  static void build(const ShardFormat& format, Shards& shards, Cache& cache, const Append& append,
                    Reporter& reporter);

  [[nodiscard]] const std::string& path() const override { return shards_.path(shard_); }
  [[nodiscard]] std::string location(std::uint64_t offset) const override;
  std::uint64_t reach(std::uint64_t offset) override { return std::min(offset, size()); }
  std::string_view view(std::uint64_t offset, std::size_t bytes) override;
  void leave_out(std::uint64_t offset, std::string_view why) override;

 private:
  IndexScan(const ShardFormat& format, Shards& shards, const Append& append, Reporter& reporter)
      : format_(format), shards_(shards), append_(append), reporter_(reporter) {}

  [[nodiscard]] std::uint64_t size() const { return shards_.size(shard_); }
  void on_sample(std::uint64_t offset, std::uint32_t size, std::string_view note) override;
  void scan(std::size_t shard, Cache& cache);
  void rewind();
  /// Reads the blocks for the fingerprint as the scan passes them, because going back is slow on a server.
  void take_blocks_up_to(std::uint64_t offset);
  void finish();
  void write(std::string_view bytes);
  void flush();

  const ShardFormat& format_;
  Shards& shards_;
  const Append& append_;
  Reporter& reporter_;

  std::size_t shard_ = 0;
  std::vector<char> buffer_;
  std::string_view window_;  ///< The window lies inside the buffer.
  std::uint64_t window_offset_ = 0;
  std::uint64_t reads_ = 0;
  std::vector<std::string> blocks_;

  std::string unwritten_;
  std::uint64_t written_ = 0;  ///< This includes the bytes in `unwritten_`.
  std::string notes_;
  std::vector<ShardIndex::Section> sections_;
  std::string why_first_left_out_;
  ShardIndex::Footer footer_;
  Hasher fingerprint_;
};

}  // namespace stoker::daemon

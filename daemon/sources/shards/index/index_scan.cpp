#include "daemon/sources/shards/index/index_scan.hpp"

#include <algorithm>
#include <unordered_map>

#include "daemon/sources/shards/index/sample_values.hpp"
#include "daemon/sources/shards/shard_scan.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// The scan that makes a shard's table.
class IndexScan final : public ShardScan {
 public:
  IndexScan(const ShardFormat& format, Shards& shards, std::size_t shard, bool checksums, Reporter& reporter)
      : format_(format), shards_(shards), shard_(shard), checksums_(checksums), reporter_(reporter) {}

  ShardTable run(Cache& cache) {
    wait_until_settled(shards_.state(shard_).stamp);
    // An earlier attempt may have inflated it already.
    if (!shards_.inflated(shard_) && format_.is_compressed(view(0, kShardStartSize))) {
      shards_.inflate(shard_, cache, reporter_);
      buffered_ = {};
      table_.excerpts.clear();
    }
    if (shards_.inflated(shard_)) table_.inflated_size = size();
    format_.scan(*this);
    take_excerpts_up_to(size());
    table_.parts = parts();
    return std::move(table_);
  }

  [[nodiscard]] const std::string& path() const override { return shards_.path(shard_); }

  [[nodiscard]] std::string location(std::uint64_t offset) const override {
    std::string text;
    shards_.append_location(shard_, offset, text);
    return text;
  }

  std::uint64_t reach(std::uint64_t offset) override { return std::min(offset, size()); }

  std::string_view view(std::uint64_t offset, std::size_t bytes) override {
    if (offset >= size()) return {};
    bytes = std::min<std::uint64_t>(bytes, size() - offset);
    if (offset < buffered_offset_ || offset + bytes > buffered_offset_ + buffered_.size()) {
      if (reads_++ % 16 == 0)
        reporter_.progress(proto::concat("indexing ", path(), " at ", proto::format_bytes(offset)));
      const std::size_t least = std::max(format_.read_size, checksums_ ? kChecksumReadSize : 0);
      const std::size_t length = std::min<std::uint64_t>(std::max(bytes, least), size() - offset);
      buffered_ = {};
      take_excerpts_up_to(offset);
      if (buffer_.size() < length) buffer_.resize(length);
      shards_.read(shard_, offset, std::span(buffer_).first(length));
      buffered_ = {buffer_.data(), length};
      buffered_offset_ = offset;
    }
    return buffered_.substr(offset - buffered_offset_, bytes);
  }

  void leave_out(std::uint64_t offset, std::string_view why) override {
    if (table_.left_out.count++ == 0) table_.left_out = {1, offset, std::string(why)};
  }

  void pass_member(const TarMember& member) override {
    if (checksums_) member_checksums_[value_of(member).offset] = checksum_of(value_of(member));
  }

 private:
  static constexpr std::size_t kChecksumReadSize = std::size_t{1} << 20U;
  static constexpr std::uint64_t kExcerpts = 4;
  static constexpr std::uint64_t kExcerptSize = 4096;

  [[nodiscard]] std::uint64_t size() const { return shards_.size(shard_); }

  void on_sample(std::uint64_t offset, std::uint32_t bytes, std::string_view note) override {
    if (!table_.add(offset, bytes, note))
      throw proto::BadSpec(path() + " has too many samples for one shard: split it");
    const ShardSample sample{shard_, offset, bytes, note};
    for (std::size_t number = 0; checksums_ && number < count_values(format_, sample); ++number) {
      const ShardRange value = value_of(format_, sample, number);
      table_.checksums.push_back(format_.has_members ? member_checksums_.at(value.offset)
                                                     : checksum_of(value));
    }
  }

  std::uint64_t checksum_of(const ShardRange& value) { return hash(view(value.offset, value.size)); }

  /// Reads the excerpts for the fingerprint as the scan passes them, because going back is slow on a server.
  void take_excerpts_up_to(std::uint64_t offset) {
    const std::uint64_t length = std::min(size(), kExcerptSize);
    std::string& excerpts = table_.excerpts;
    while (excerpts.size() < kExcerpts * length) {
      const std::uint64_t start = (size() - length) * (excerpts.size() / length) / (kExcerpts - 1);
      if (start > offset) return;
      excerpts.append(length, '\0');
      shards_.read(shard_, start, std::span(excerpts).last(length));
    }
  }

  const ShardFormat& format_;
  Shards& shards_;
  std::size_t shard_;
  bool checksums_;
  Reporter& reporter_;

  std::vector<char> buffer_;
  std::string_view buffered_;  ///< The part of the buffer that holds bytes of the shard.
  std::uint64_t buffered_offset_ = 0;
  std::uint64_t reads_ = 0;

  ShardTable table_;
  /// The checksum of each member's value, by its offset. Samples are added only after the last member.
  std::unordered_map<std::uint64_t, std::uint64_t> member_checksums_;
};

}  // namespace

ShardTable scan_shard(const ShardFormat& format, Shards& shards, std::size_t shard, bool checksums,
                      Cache& cache, Reporter& reporter) try {
  return IndexScan(format, shards, shard, checksums, reporter).run(cache);
} catch (const common::BadSample& error) {
  throw proto::BadSpec(error.what());
}

}  // namespace stoker::daemon

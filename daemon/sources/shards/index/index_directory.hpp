#pragma once

// Parsing an index. Its bytes may come from anywhere, so nothing here trusts them.

#include <functional>
#include <string>
#include <vector>

#include "daemon/sources/shards/index/index_layout.hpp"
#include "daemon/sources/shards/index/sample_values.hpp"
#include "daemon/sources/shards/index/shard_table.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {

/// Signals that an index cannot be used. The message lacks its subject, as in "is cut short: copy it again".
class BadIndex : public proto::BadSpec {
 public:
  using BadSpec::BadSpec;
};

/// Where an index has a sample.
struct SamplePlace {
  std::size_t shard = 0;
  std::uint64_t number = 0;  ///< The sample's position in its shard.
  ShardRange block;          ///< The range of the index that holds its block.
};

struct IndexedSample {
  ShardSample sample{};
  std::string_view checksums;  ///< It has 8 bytes for each value, or none if the index has no checksums.
};

/// The part of an index that is read when it is opened. It says where all the others are.
class IndexDirectory {
 public:
  /// Returns a range of the index, whose bytes stay valid until the next call.
  using ReadRange = std::function<std::string_view(const ShardRange& range)>;

  /// Reads the directory of an index of `size` bytes. Throws BadIndex, or what `read` throws.
  IndexDirectory(const ShardFormat& format, std::uint64_t size, const ReadRange& read);
  /// Reads the directory of an index that is in memory.
  IndexDirectory(const ShardFormat& format, std::string_view index);

  [[nodiscard]] const IndexTotals& totals() const { return totals_; }
  [[nodiscard]] std::uint64_t samples() const { return firsts_.back(); }
  [[nodiscard]] const LeftOut& left_out() const { return left_out_; }
  /// Returns the parts in the order of their numbers.
  [[nodiscard]] const std::vector<SamplePart>& parts() const { return parts_; }
  [[nodiscard]] const std::vector<IndexSection>& sections() const { return sections_; }
  [[nodiscard]] const std::string& file_name(std::size_t shard) const { return file_names_[shard]; }

  [[nodiscard]] SamplePlace place_of(std::uint64_t id) const;
  /// Throws BadIndex unless `bytes`, which were read from that range, match their checksum.
  static void check_piece(const ShardRange& range, std::string_view bytes);
  /// Finds the sample in the bytes of its block. Its values are sure to lie within its shard. Throws
  /// BadIndex.
  [[nodiscard]] IndexedSample sample_in(std::string_view block, const SamplePlace& place) const;
  /// Returns the table that the scan of the shard gave. `index` is the whole index. Throws BadIndex.
  [[nodiscard]] ShardTable table_of(std::size_t shard, std::string_view index) const;

 private:
  void parse(const ShardRange& range, std::string_view bytes);
  [[nodiscard]] SamplePlace place_in(std::size_t shard, std::uint64_t number) const;

  const ShardFormat* format_;
  IndexTotals totals_;
  LeftOut left_out_;
  std::vector<SamplePart> parts_;
  std::vector<IndexSection> sections_;
  std::vector<std::string> file_names_;
  std::vector<std::uint64_t> firsts_{0};  ///< The id of each shard's first sample, and then the total count.
};

}  // namespace stoker::daemon

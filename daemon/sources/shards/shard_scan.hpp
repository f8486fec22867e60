#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/cache/hash.hpp"
#include "daemon/sources/shards/shard_index.hpp"

namespace stoker::daemon {

/// A format reads a shard and reports its samples through this class. It writes the index as it goes, and
/// holds the notes of only one shard in memory.
class ShardScan {
 public:
  static void build(const ShardFormat& format, Shards& shards, Cache& cache, const Append& append,
                    Reporter& reporter);

  [[nodiscard]] const std::string& path() const { return shards_.path(shard_); }
  [[nodiscard]] std::uint64_t size() const { return shards_.size(shard_); }
  /// Returns a location such as "train-007.tar at byte 1536".
  [[nodiscard]] std::string location(std::uint64_t offset) const;
  /// Returns that many bytes, or fewer at the shard's end. They stay valid until the next call.
  std::string_view view(std::uint64_t offset, std::size_t bytes);
  /// Throws BadSpec if the shard is recognisably another kind of file. `what` is the expected kind, such as
  /// "a tar archive".
  void refuse_if_mistaken(std::string_view what);

  /// Describes the values that one sample has for a part.
  struct Values {
    std::uint64_t kinds = 0;
    std::uint64_t min_values = 1;
    std::uint64_t max_values = 1;
  };

  /// Parts are numbered in the order in which they are first named. Throws BadSpec if there are too many.
  std::uint32_t part_number(std::string_view name);
  /// Counts a part of the sample that will be added next, unless it has been counted for that sample.
  void count(std::uint32_t part, const Values& values);
  void add(std::uint64_t offset, std::uint32_t bytes, std::string_view note = {});
  /// Adds a sample that throws BadSample whenever it is read.
  void add_damaged(std::uint64_t offset, std::string_view why);
  /// Notes a member or a record that belongs to no sample, so that every open can warn of it.
  void leave_out(std::uint64_t offset, std::string_view why);

 private:
  ShardScan(const ShardFormat& format, Shards& shards, const Append& append, Reporter& reporter)
      : format_(format), shards_(shards), append_(append), reporter_(reporter) {}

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
  std::vector<SamplePart> parts_;
  std::vector<std::uint64_t> last_holders_;  ///< For each part, the last sample that had it.
  std::map<std::string, std::uint32_t, std::less<>> part_numbers_;
  std::string why_first_left_out_;
  ShardIndex::Footer footer_;
  Hasher fingerprint_;
};

}  // namespace stoker::daemon

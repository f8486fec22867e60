#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/shards/part_list.hpp"

namespace stoker::daemon {

struct TarMember;

/// A format reads a shard and reports its samples through this class. The shard's size may be unknown until
/// its end is reached.
class ShardScan {
 public:
  virtual ~ShardScan() = default;

  [[nodiscard]] virtual const std::string& path() const = 0;
  /// Returns a location such as "train-007.tar at byte 1536".
  [[nodiscard]] virtual std::string location(std::uint64_t offset) const = 0;
  /// Returns where to begin. That is 0, or the offset of a sample that an earlier scan has added.
  [[nodiscard]] virtual std::uint64_t first_offset() const { return 0; }
  /// Returns whether each sample must be added as soon as it is complete. Once it has been, the bytes before
  /// its offset can no longer be viewed.
  [[nodiscard]] virtual bool is_streaming() const { return false; }

  /// Returns `offset`, or the shard's size if that is less.
  virtual std::uint64_t reach(std::uint64_t offset) = 0;
  /// Returns whether the shard has a byte at the offset.
  bool has_byte(std::uint64_t offset) { return reach(offset + 1) > offset; }
  /// Returns that many bytes, or fewer at the shard's end. They stay valid until the next call of any method.
  virtual std::string_view view(std::uint64_t offset, std::size_t bytes) = 0;
  /// Returns the shard's first four bytes, wherever the scan begins. Call it before adding any sample.
  virtual std::string_view first_bytes() { return view(0, 4); }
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
  /// Is told of each member of a tar sample as soon as its header has been read. It may view other bytes.
  virtual void pass_member(const TarMember& /*member*/) {}
  /// Adds a sample, all of whose bytes have been viewed or reached.
  void add(std::uint64_t offset, std::uint32_t size, std::string_view note = {});
  /// Adds a sample that throws BadSample whenever it is read.
  void add_damaged(std::uint64_t offset, std::string_view why) { add(offset, ShardSample::kDamaged, why); }
  /// Notes a member or a record that belongs to no sample, so that the user can be warned of it.
  virtual void leave_out(std::uint64_t offset, std::string_view why) = 0;

  /// A format of text calls this at the end of each line.
  void pass_line() { ++lines_before_; }
  [[nodiscard]] std::uint64_t lines_before() const { return lines_before_; }

  /// Returns the parts in the order of their numbers.
  [[nodiscard]] const std::vector<SamplePart>& parts() const { return parts_.all(); }

 protected:
  std::uint64_t lines_before_ = 0;

 private:
  virtual void on_sample(std::uint64_t offset, std::uint32_t size, std::string_view note) = 0;

  PartList parts_;
  std::vector<std::uint64_t> last_holders_;  ///< For each part, the last sample that had it.
  std::uint64_t added_ = 0;
};

}  // namespace stoker::daemon

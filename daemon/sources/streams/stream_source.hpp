#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/random.hpp"
#include "daemon/sources/source.hpp"
#include "daemon/sources/streams/sample_record.hpp"

namespace stoker::daemon {

/// The options of `stream`, with their defaults.
struct StreamSettings {
  std::uint32_t lanes = 64;
  std::uint64_t buffer = std::uint64_t{1} << 30U;
  bool repeat = true;
};

/// A stream's sample id has the number of its file, counted from 1, and below that its offset in the file. So
/// it is the same on every rank and in every round. An id with 0 in place of a file is an example's number.
inline constexpr unsigned kOffsetBits = 40;
inline constexpr std::uint64_t kLargestOffset = (std::uint64_t{1} << kOffsetBits) - 1;
inline constexpr std::uint64_t kMostStreamFiles = (std::uint64_t{1} << (63 - kOffsetBits)) - 1;

constexpr std::int64_t stream_id(std::uint64_t file, std::uint64_t offset) {
  return static_cast<std::int64_t>((file + 1) << kOffsetBits | offset);
}
constexpr std::uint64_t file_of(std::int64_t id) {
  return (static_cast<std::uint64_t>(id) >> kOffsetBits) - 1;
}
constexpr std::uint64_t offset_of(std::int64_t id) { return static_cast<std::uint64_t>(id) & kLargestOffset; }

/// Where one lane is. proto/lanes.hpp gives the two values that every stream understands.
using LaneCursor = std::vector<std::uint64_t>;

/// Each of a rank's cursors has, in the word `count_word`, the number of rows that the rank has taken. After
/// a change of world size those numbers differ, and a stream goes on from the largest, which this returns. It
/// leaves out each cursor whose `ended_word` says that the lane has ended.
std::uint64_t largest_row_count(const std::vector<LaneCursor>& cursors, std::size_t count_word,
                                std::size_t ended_word);

using IsInBatch = std::function<bool(std::int64_t id)>;

/// What decides the order of a rank's samples, apart from the cursors.
struct LaneOrdering {
  std::uint64_t key = 0;  ///< It is the same on every rank.
  bool shuffle = false;
  std::uint32_t first_lane = 0;
};

/// A source that is read in sequence. The queue's reader takes samples with start() and next(), and stages
/// them in a slot. The workers then read those by id, as from any source.
///
/// What next() gives must depend only on the arguments of start() and on earlier calls, and starting from
/// cursors() must go on with the same samples. One pass over all the data is a *round*.
class StreamSource : public Source {
 public:
  static constexpr std::size_t kMostExamples = 32;

  /// A sample that was read while the stream opened. A Python worker learns the fields' forms from these, and
  /// they replace a bad sample if its batch has no good one.
  struct Example {
    std::vector<char> record;
    bool may_replace = true;  ///< It is false if a filter would drop it.
  };

  /// Goes to these cursors, of which there is one for each of the rank's lanes. It may start threads. This
  /// method and next() throw BadSpec for a fault that is not one sample's.
  virtual void start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors) = 0;
  /// Returns the next result, which stays valid until the next call. Where a batch spans two rounds, the
  /// stream tries to hold back a sample that `is_in_batch` already.
  virtual StreamSample next(const IsInBatch& is_in_batch) = 0;
  /// If sources() is 0, it must not be called right after next() has given a bad sample or none, since a
  /// packed row may then be half filled.
  [[nodiscard]] virtual std::vector<LaneCursor> cursors() const = 0;
  /// Returns the round that the stream is in. If start() found the lanes in different rounds, it is the
  /// latest of those until all have caught up. For a blend, it is the earliest of its sources' rounds. Only
  /// start() can lower it.
  [[nodiscard]] virtual std::uint64_t round() const = 0;

  /// Returns how many values StreamSample::source can have. It is 0 if the samples are packed rows, which
  /// do not belong to one lane.
  [[nodiscard]] virtual std::uint32_t sources() const { return 1; }
  /// Returns how many file numbers the ids use.
  [[nodiscard]] virtual std::uint64_t files() const = 0;
  /// Returns whether an id can be one of a sample of the stream.
  [[nodiscard]] virtual bool knows(std::int64_t id) const { return file_of(id) < files(); }
  /// Says where the sample of a known id is, as in "train-007.tar at byte 1536".
  [[nodiscard]] virtual std::string locate(std::int64_t id) const = 0;
  /// Returns the sample's name for messages.
  [[nodiscard]] std::string describe(std::int64_t id, std::string_view key) const;
  [[nodiscard]] const std::vector<Example>& examples() const { return examples_; }

  /// Lets read() find the samples of these records, which must stay valid until the next call.
  void use_staged(std::string_view records);
  /// Returns another of the staged samples. It returns an example if there is no other, or if
  /// `prefers_example`.
  [[nodiscard]] std::int64_t choose_replacement(common::Draws& draws, bool prefers_example,
                                                std::int64_t id) const;

  [[nodiscard]] const SourceInfo& info() const final { return info_; }
  std::string_view name(std::uint64_t id) final;
  void read(std::uint64_t id, std::span<common::TensorView> fields) final;
  [[nodiscard]] std::optional<proto::Shape> annotated_shape() const final { return annotated_shape_; }

 protected:
  SourceInfo info_;
  std::vector<Example> examples_;

 private:
  /// Returns the record of a staged sample or of an example. It is empty if there is none.
  [[nodiscard]] std::string_view find_record(std::int64_t id) const;

  std::vector<std::pair<std::int64_t, std::string_view>> staged_;  ///< The ids and their records, sorted.
  std::vector<common::TensorView> values_;
  std::optional<proto::Shape> annotated_shape_;
  std::string name_;
};

/// Opens the source that `{"kind": ..., ...}` describes as a stream. If it is one already, its own settings
/// prevail. Throws BadSpec.
std::unique_ptr<StreamSource> open_as_stream(const proto::Document& options, const StreamSettings& settings,
                                             Reporter& reporter);

}  // namespace stoker::daemon

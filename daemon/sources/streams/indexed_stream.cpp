#include "daemon/sources/streams/indexed_stream.hpp"

#include <algorithm>

#include "common/errors.hpp"
#include "common/permutation.hpp"
#include "daemon/sources/streams/lane_progress.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

// The stream for a seed never changes, so neither may the order that this file defines.

namespace stoker::daemon {
namespace {

/// The positions of all rounds, put end to end, are dealt to the lanes in turn. A cursor is a lane's round
/// and its progress in that round.
class IndexedStream final : public StreamSource {
 public:
  IndexedStream(std::unique_ptr<Source> source, const StreamSettings& settings, Reporter& reporter)
      : source_(std::move(source)), count_(source_->info().count), all_lanes_(settings.lanes) {
    const SourceInfo& own = source_->info();
    if (count_ > kLargestOffset)
      throw proto::BadSpec(proto::concat("stream: ", own.origin, " has too many samples"));
    info_ = {.fields = own.fields,
             .classes = own.classes,
             .fingerprint = common::derive(own.fingerprint, count_),
             .origin = own.origin,
             .annotated_field = own.annotated_field,
             .stream = proto::StreamShape{all_lanes_, 3, settings.repeat}};
    warn_of_random_reads(own, "stream", reporter);
    fields_.resize(own.fields.size());
    source_->begin_scan(reporter);
    for (std::uint64_t id = 0; id < std::min<std::uint64_t>(count_, kMostExamples); ++id) {
      if (load(id).kind == StreamSample::Kind::good) examples_.push_back({record_});
    }
    source_->end_scan();
  }

  void start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors) override {
    ordering_ = ordering;
    lanes_.clear();
    for (const LaneCursor& words : cursors)
      lanes_.push_back({ordering.first_lane + lanes_.size(), words[0], {words[1], words[2]}});
    latest_start_ = std::ranges::max(lanes_, {}, &Lane::round).round;
    round_ = 0;
    order_.reset();
  }

  StreamSample next(const IsInBatch& is_in_batch) override {
    Lane& lane = *std::ranges::min_element(lanes_, {}, [this](const Lane& each) {
      return std::pair(each.round, position_of(each, each.progress.taken));
    });
    if (lane.round > 0 && !info_.stream.value().endless) return {StreamSample::Kind::end};
    if (std::exchange(round_, lane.round) != lane.round || !order_)
      order_.emplace(count_, common::derive(ordering_.key, round_));
    const std::uint64_t first = position_of(lane, 0);
    const std::uint64_t size = first < count_ ? (count_ - first - 1) / all_lanes_ + 1 : 0;
    if (lane.progress.taken >= size) {
      lane = {lane.number, lane.round + 1};
      return {};
    }
    const auto id_at = [&](std::uint64_t index) { return stream_id(0, sample_at(lane, index)); };
    const std::uint64_t index =
        lane.progress.find_new(size, id_at, is_in_batch).value_or(lane.progress.taken);
    lane.progress.take(index);
    if (source_->info().reads_ahead) hint_ahead(lane, size);
    StreamSample sample = load(sample_at(lane, index));
    sample.lane = static_cast<std::uint32_t>(lane.number - ordering_.first_lane);
    return sample;
  }

  [[nodiscard]] std::vector<LaneCursor> cursors() const override {
    std::vector<LaneCursor> all;
    all.reserve(lanes_.size());
    for (const Lane& lane : lanes_) all.push_back({lane.round, lane.progress.taken, lane.progress.ahead});
    return all;
  }

  [[nodiscard]] std::uint64_t round() const override { return std::max(round_, latest_start_); }
  [[nodiscard]] std::uint64_t files() const override { return 1; }
  [[nodiscard]] bool knows(std::int64_t id) const override {
    return file_of(id) == 0 && offset_of(id) < count_;
  }

  [[nodiscard]] std::string locate(std::int64_t id) const override {
    const std::string_view own = source_->name(offset_of(id));
    return own.empty() ? proto::concat("sample ", offset_of(id), " of ", info_.origin) : std::string(own);
  }

  [[nodiscard]] std::optional<std::int64_t> label_of(const std::string& class_name) const override {
    return source_->label_of(class_name);
  }

 private:
  struct Lane {
    std::uint64_t number;
    std::uint64_t round;
    LaneProgress progress{};
    std::uint64_t hinted = 0;  ///< How many of its samples the source has been asked to read ahead.
  };

  [[nodiscard]] std::uint64_t position_of(const Lane& lane, std::uint64_t index) const {
    const std::uint64_t dealt_before = lane.round % all_lanes_ * (count_ % all_lanes_) % all_lanes_;
    return (lane.number + all_lanes_ - dealt_before) % all_lanes_ + index * all_lanes_;
  }

  [[nodiscard]] std::uint64_t sample_at(const Lane& lane, std::uint64_t index) const {
    return ordering_.shuffle ? order_.value()(position_of(lane, index)) : position_of(lane, index);
  }

  void hint_ahead(Lane& lane, std::uint64_t size) {
    constexpr std::uint64_t kSamplesAhead = 512;
    const std::uint64_t end = std::min(size, lane.progress.taken + 1 + kSamplesAhead / lanes_.size());
    for (lane.hinted = std::max(lane.hinted, lane.progress.taken); lane.hinted < end; ++lane.hinted)
      source_->read_ahead(sample_at(lane, lane.hinted));
    source_->start_reading_ahead();
  }

  /// The values are copied, because the source can confirm them only after that.
  StreamSample load(std::uint64_t id) {
    read_confirmed(*source_, [&] {
      record_.clear();
      try {
        source_->read(id, fields_);
        append_record(
            {StreamSample::Kind::good, stream_id(0, id), {}, fields_, {}, source_->annotated_shape()},
            record_);
      } catch (const common::BadSample& error) {
        read_intact_fields(
            fields_, [&](const std::vector<bool>& wanted) { source_->read_fields(id, wanted, fields_); });
        append_record({StreamSample::Kind::bad, stream_id(0, id), {}, fields_, error.what()}, record_);
      }
    });
    std::string_view record(record_.data(), record_.size());
    return take_record(record, fields_);
  }

  std::unique_ptr<Source> source_;
  std::uint64_t count_;
  std::uint32_t all_lanes_;
  LaneOrdering ordering_;
  std::vector<Lane> lanes_;
  std::uint64_t latest_start_ = 0;  ///< The latest round in which start() found a lane.
  std::uint64_t round_ = 0;
  std::optional<common::Permutation> order_;  ///< The shuffle of that round.
  std::vector<common::TensorView> fields_;
  std::vector<char> record_;
};

}  // namespace

std::unique_ptr<StreamSource> stream_by_index(std::unique_ptr<Source> source, const StreamSettings& settings,
                                              Reporter& reporter) {
  return std::make_unique<IndexedStream>(std::move(source), settings, reporter);
}

}  // namespace stoker::daemon

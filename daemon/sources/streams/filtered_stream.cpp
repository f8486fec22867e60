#include "daemon/sources/streams/filtered_stream.hpp"

#include <algorithm>

#include "daemon/sources/subsets/condition.hpp"

namespace stoker::daemon {
namespace {

/// The cursors are those of the whole stream, so a run may be resumed with other conditions.
class FilteredStream final : public StreamSource {
 public:
  FilteredStream(std::unique_ptr<StreamSource> whole, const std::vector<proto::Document>& where)
      : whole_(std::move(whole)) {
    info_ = whole_->info();
    for (const proto::Document& entry : where) conditions_.emplace_back(entry, *whole_);
    examples_ = whole_->examples();
    std::vector<common::TensorView> fields;
    for (Example& example : examples_) {
      std::string_view record(example.record.data(), example.record.size());
      example.may_replace = example.may_replace && keeps(take_record(record, fields));
    }
    std::ranges::stable_partition(examples_, &Example::may_replace);
  }

  void start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors) override {
    whole_->start(ordering, cursors);
  }

  StreamSample next(const IsInBatch& is_in_batch) override {
    const StreamSample sample = whole_->next(is_in_batch);
    return keeps(sample) ? sample : StreamSample();
  }

  [[nodiscard]] std::vector<LaneCursor> cursors() const override { return whole_->cursors(); }
  [[nodiscard]] std::uint64_t round() const override { return whole_->round(); }
  [[nodiscard]] std::uint32_t sources() const override { return whole_->sources(); }
  [[nodiscard]] std::uint64_t files() const override { return whole_->files(); }
  [[nodiscard]] bool knows(std::int64_t id) const override { return whole_->knows(id); }
  [[nodiscard]] std::string locate(std::int64_t id) const override { return whole_->locate(id); }
  [[nodiscard]] std::optional<std::int64_t> label_of(const std::string& class_name) const override {
    return whole_->label_of(class_name);
  }

 private:
  /// A bad sample is dropped too if its other fields show that it is not wanted.
  [[nodiscard]] bool keeps(const StreamSample& sample) const {
    return std::ranges::all_of(conditions_, [&](const Condition& each) {
      return !has_intact_field(sample, each.field()) || each.holds(sample.fields[each.field()]);
    });
  }

  std::unique_ptr<StreamSource> whole_;
  std::vector<Condition> conditions_;
};

}  // namespace

std::unique_ptr<StreamSource> filter_stream(std::unique_ptr<StreamSource> whole,
                                            const std::vector<proto::Document>& where) {
  return std::make_unique<FilteredStream>(std::move(whole), where);
}

}  // namespace stoker::daemon

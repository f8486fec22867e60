#include "daemon/sources/subsets/subset.hpp"

#include <algorithm>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/definition.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

/// Returns the blocks of a subset. It has none unless its ids rise, since only then are a block's samples
/// neighbours.
proto::RowBlocks blocks_among(const proto::RowBlocks& whole, const SampleIds& ids) {
  if (!std::ranges::is_sorted(ids)) return {};
  proto::RowBlocks blocks{.mixed = whole.mixed};
  auto first = ids.begin();
  for (std::uint64_t end = 0; const std::uint64_t rows : whole.rows) {
    const auto last = std::lower_bound(first, ids.end(), end += rows);
    if (last != first) blocks.rows.push_back(last - first);
    first = last;
  }
  return blocks;
}

class Subset final : public Source {
 public:
  /// The origin stays that of the whole source, so that all its subsets share its files in the cache
  /// directory.
  Subset(std::unique_ptr<Source> whole, SampleIds ids)
      : whole_(std::move(whole)), ids_(std::move(ids)), info_(whole_->info()) {
    ids_.shrink_to_fit();
    info_.count = ids_.size();
    info_.blocks = blocks_among(info_.blocks, ids_);
    info_.fingerprint = common::derive(info_.fingerprint, hash(bytes_of_all<std::uint64_t>(ids_)));
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    if (id >= ids_.size()) return {};
    // The subset's id does not show where the sample is in the files.
    const std::string_view given = whole_->name(ids_[id]);
    return given.empty() ? key(id) : given;
  }

  std::string_view key(std::uint64_t id) override { return whole_->key(ids_.at(id)); }

  [[nodiscard]] std::optional<std::int64_t> label_of(const std::string& class_name) const override {
    return whole_->label_of(class_name);
  }

  void expect(std::uint64_t id) override { whole_->expect(ids_.at(id)); }
  void read_ahead(std::uint64_t id) override { whole_->read_ahead(ids_.at(id)); }
  void start_reading_ahead() override { whole_->start_reading_ahead(); }
  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    whole_->read(ids_.at(id), fields);
  }

  void read_fields(std::uint64_t id, const std::vector<bool>& wanted,
                   std::span<common::TensorView> fields) override {
    whole_->read_fields(ids_.at(id), wanted, fields);
  }

  [[nodiscard]] std::optional<proto::Shape> annotated_shape() const override {
    return whole_->annotated_shape();
  }

  void begin_scan(Reporter& reporter) override {
    if (std::ranges::is_sorted(ids_)) whole_->begin_scan(reporter);
  }

  void end_scan() override { whole_->end_scan(); }
  bool confirm_reads() override { return whole_->confirm_reads(); }

 private:
  std::unique_ptr<Source> whole_;
  SampleIds ids_;
  SourceInfo info_;
};

std::uint64_t checked_id(std::int64_t id, const SourceInfo& whole) {
  if (static_cast<std::uint64_t>(id) < whole.count) return id;
  throw BadSpec(concat("subset: there is no sample ", id, " in ", whole.origin, "; the ids are 0 to ",
                       whole.count - 1));
}

/// Reads an object such as {"start": 0, "stop": 100, "step": 2}, which means what Python's range does.
SampleIds ids_in_range(const proto::Document& given, const SourceInfo& whole) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 61U;
  const proto::Arguments range(given, "subset: ids");
  range.allow({"start", "stop", "step"});
  const std::int64_t stop = range.integer("stop", -kLargest, kLargest);
  const std::int64_t step = range.integer("step", -kLargest, kLargest, 1);
  if (step == 0) range.refuse("step", "a whole number other than 0");
  SampleIds ids;
  for (std::int64_t id = range.integer("start", -kLargest, kLargest, 0); step > 0 ? id < stop : id > stop;
       id += step) {
    ids.push_back(checked_id(id, whole));
  }
  return ids;
}

SampleIds ids_in_list(const std::vector<proto::Document>& list, const SourceInfo& whole) {
  SampleIds ids;
  ids.reserve(list.size());
  for (const proto::Document& item : list) {
    const std::optional<std::int64_t> id = item.integer();
    if (!id) {
      throw BadSpec(concat("subset: ids must be whole numbers, but item ", ids.size(), " is ",
                           item.dump().substr(0, 40),
                           item.boolean() ? ". To turn a mask into ids, use numpy.flatnonzero" : ""));
    }
    ids.push_back(checked_id(*id, whole));
  }
  return ids;
}

std::unique_ptr<Source> open_subset(const proto::Arguments& arguments, Reporter& reporter) {
  const auto list = arguments["ids"].list();
  if (!list && !arguments["ids"].members())
    arguments.refuse("ids", R"(a list of ids, or a range such as {"start": 0, "stop": 100})");
  std::unique_ptr<Source> whole = open_source(inner_source_options(arguments), reporter);
  if (whole->info().stream) throw BadSpec("subset needs random access, which a stream lacks: use filter");
  SampleIds ids = list ? ids_in_list(*list, whole->info()) : ids_in_range(arguments["ids"], whole->info());
  if (ids.empty()) throw BadSpec("subset: ids is empty, but a dataset needs at least one sample");
  if (!std::ranges::is_sorted(ids))
    warn_of_random_reads(whole->info(), "a subset whose ids are not sorted", reporter);
  return make_subset(std::move(whole), std::move(ids));
}

}  // namespace

proto::Document inner_source_options(const proto::Arguments& arguments) {
  if (!arguments["source"].members())
    arguments.refuse("source", R"(a source, such as {"kind": "image_folder", ...})");
  return arguments["source"];
}

std::unique_ptr<Source> make_subset(std::unique_ptr<Source> source, SampleIds ids) {
  STOKER_CHECK(!ids.empty());
  return std::make_unique<Subset>(std::move(source), std::move(ids));
}

SampleIds scan_samples(Source& source, const std::function<bool(std::uint64_t id)>& keeps,
                       std::string_view activity, Reporter& reporter) {
  const SourceInfo& info = source.info();
  // Formatting a report takes longer than testing a row in memory, but one read from storage may be slow.
  const std::uint64_t report_interval = info.reads_ahead ? 16 : 4096;
  SampleIds kept;
  source.begin_scan(reporter);
  read_confirmed(source, [&] {
    kept.clear();
    for (std::uint64_t id = 0; id < info.count; ++id) {
      if (id % report_interval == 0)
        reporter.progress(concat(activity, " ", info.origin, ": ", id, " of ", info.count, " samples"));
      if (keeps(id)) kept.push_back(id);
    }
  });
  source.end_scan();
  return kept;
}

SourceDefinition define_subset() {
  return {.schema = {"subset",
                     "Takes the samples of a source that have the given ids.",
                     {Parameter::structure("source"), Parameter::structure("ids")}},
          .open = open_subset};
}

}  // namespace stoker::daemon

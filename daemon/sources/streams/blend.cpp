#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/changed_values.hpp"
#include "daemon/sources/common_fields.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/streams/search_limit.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

// The stream for a seed never changes, so neither may the order in which a blend takes from its sources.

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

constexpr std::string_view kSourceField = "source";

struct BlendedPart {
  std::string name;
  std::unique_ptr<StreamSource> stream;
  double weight = 0;
  std::uint64_t first_file = 0;  ///< The number that its first file has in the blend's ids.
  std::uint32_t first_source = 0;
  /// For each field of the blend, the number of that field in this source.
  std::vector<std::size_t> fields{};
  std::vector<LaneCursor> start_cursors{};  ///< A source with no weight is never started, and stays at these.
  bool ended = false;
  bool is_unread = false;  ///< Whether it was started at its beginning, and has given no row since.
  SampleWarning empty_warning{};
  std::optional<SearchLimit> limit{};

  [[nodiscard]] std::int64_t id_shift() const { return static_cast<std::int64_t>(first_file << kOffsetBits); }
};

/// A lane's cursor is the number of rows that its rank has taken, and then that lane's cursor in each source.
/// The weights have no part in it, so a resumed run may change them.
class Blend final : public StreamSource {
 public:
  Blend(std::vector<BlendedPart> parts, Reporter& reporter)
      : parts_(std::move(parts)), timeout_(reporter.timeout()) {
    std::vector<const SourceInfo*> infos;
    proto::StreamShape shape{parts_[0].stream->info().stream.value().lanes, 1, false};
    for (BlendedPart& part : parts_) {
      const SourceInfo& own = *infos.emplace_back(&part.stream->info());
      const proto::StreamShape& own_shape = own.stream.value();
      if (own_shape.lanes != shape.lanes) {
        throw BadSpec(concat("blend: \"", parts_[0].name, "\" has ", shape.lanes, " lanes, and \"", part.name,
                             "\" has ", own_shape.lanes, ": give every source the same lanes"));
      }
      shape.cursor_words += own_shape.cursor_words;
      shape.endless = shape.endless || (own_shape.endless && part.weight > 0);
      part.first_file = std::exchange(files_, files_ + part.stream->files());
      part.first_source = std::exchange(sources_, sources_ + part.stream->sources());
      info_.fingerprint = common::derive(common::derive(info_.fingerprint, part.name), own.fingerprint);
      if (info_.annotated_field.empty()) info_.annotated_field = own.annotated_field;
      info_.origin += (info_.origin.empty() ? "a blend of " : ", ") + own.origin;
    }
    if (files_ > kMostStreamFiles)
      throw BadSpec(concat("blend: the sources have more than the limit of ", kMostStreamFiles, " files"));
    info_.stream = shape;
    choose_fields(infos, reporter);
    collect_examples();
  }

  void start(const LaneOrdering& ordering, const std::vector<LaneCursor>& cursors) override {
    phase_ = common::derive(ordering.key, ordering.first_lane);
    rows_ = largest_row_count(cursors, 0, 0);
    std::ptrdiff_t first_word = 1;
    for (BlendedPart& part : parts_) {
      const std::ptrdiff_t size = part.stream->info().stream.value().cursor_words;
      part.start_cursors.clear();
      for (const LaneCursor& words : cursors)
        part.start_cursors.emplace_back(words.begin() + first_word, words.begin() + first_word + size);
      first_word += size;
      part.ended = part.weight == 0;
      part.is_unread = std::ranges::count(part.start_cursors, LaneCursor(size)) == std::ssize(cursors);
      part.limit.emplace(*part.stream, timeout_, cursors.size());
      if (!part.ended)
        part.stream->start({common::derive(ordering.key, part.name), ordering.shuffle, ordering.first_lane},
                           part.start_cursors);
    }
  }

  StreamSample next(const IsInBatch& is_in_batch) override {
    while (BlendedPart* part = choose_part()) {
      const StreamSample sample =
          part->stream->next([&](std::int64_t id) { return is_in_batch(id + part->id_shift()); });
      part->ended = sample.kind == StreamSample::Kind::end;
      if (part->ended && part->is_unread) report_empty(*part);
      if (part->ended) continue;
      // Only a row counts, so that the weights hold whatever a source's filter drops.
      if (sample.kind == StreamSample::Kind::good) {
        ++rows_;
        part->is_unread = false;
      }
      part->limit.value().note(sample);
      return as_blended(sample, *part);
    }
    return {StreamSample::Kind::end};
  }

  [[nodiscard]] std::vector<LaneCursor> cursors() const override {
    std::vector<LaneCursor> all(parts_[0].start_cursors.size(), LaneCursor{rows_});
    for (const BlendedPart& part : parts_) {
      const std::vector<LaneCursor> own = part.weight > 0 ? part.stream->cursors() : part.start_cursors;
      for (std::size_t lane = 0; lane < all.size(); ++lane)
        all[lane].insert(all[lane].end(), own[lane].begin(), own[lane].end());
    }
    return all;
  }

  [[nodiscard]] std::uint64_t round() const override {
    std::uint64_t earliest = UINT64_MAX;
    for (const BlendedPart& part : parts_)
      earliest = part.ended ? earliest : std::min(earliest, part.stream->round());
    return earliest;
  }

  [[nodiscard]] std::uint32_t sources() const override {
    const auto is_packed = [](const BlendedPart& part) { return part.stream->sources() == 0; };
    return std::ranges::any_of(parts_, is_packed) ? 0 : sources_;
  }

  [[nodiscard]] std::uint64_t files() const override { return files_; }

  [[nodiscard]] bool knows(std::int64_t id) const override {
    return file_of(id) < files_ && part_of(id).stream->knows(id - part_of(id).id_shift());
  }

  [[nodiscard]] std::string locate(std::int64_t id) const override {
    return part_of(id).stream->locate(id - part_of(id).id_shift());
  }

  /// The sources that have classes must agree on the label.
  [[nodiscard]] std::optional<std::int64_t> label_of(const std::string& class_name) const override {
    std::optional<std::int64_t> label;
    for (const BlendedPart& part : parts_) {
      if (part.stream->info().classes.empty()) continue;
      const std::optional<std::int64_t> own = part.stream->label_of(class_name);
      if (!own || (label && label != own)) return std::nullopt;
      label = own;
    }
    return label;
  }

 private:
  void choose_fields(const std::vector<const SourceInfo*>& infos, Reporter& reporter) {
    CommonFields common = find_common_fields(infos, "blend", reporter);
    if (std::ranges::count(common.fields, kSourceField, &proto::Field::name) > 0) {
      throw BadSpec(
          "blend adds the field \"source\", but its sources have one already: rename that with fields, or "
          "put all the sources in one blend");
    }
    info_.fields = std::move(common.fields);
    info_.fields.push_back({std::string(kSourceField), proto::FieldType::of_text()});
    info_.classes = std::move(common.classes);
    for (std::size_t part = 0; part < parts_.size(); ++part)
      parts_[part].fields = std::move(common.positions[part]);
  }

  /// Takes the sources' examples in turns, so that the first few show them all.
  void collect_examples() {
    std::vector<common::TensorView> own_fields;
    for (std::size_t index = 0; index < kMostExamples && examples_.size() < kMostExamples; ++index) {
      for (const BlendedPart& part : parts_) {
        if (index >= part.stream->examples().size()) continue;
        const Example& own = part.stream->examples()[index];
        std::string_view record(own.record.data(), own.record.size());
        examples_.push_back({{}, own.may_replace && part.weight > 0});
        append_record(as_blended(take_record(record, own_fields), part), examples_.back().record);
      }
    }
  }

  /// Returns null once all the sources have ended. Multiples of the golden ratio spread so evenly that any
  /// run of rows has each source's share to within a few.
  ///
  /// A resumed run does not know which sources have ended until it asks them. So a source that has ended
  /// keeps its share, and a draw that falls there is stretched over the other sources.
  BlendedPart* choose_part() {
    candidates_.clear();
    for (BlendedPart& part : parts_) {
      if (part.weight > 0) candidates_.push_back(&part);
    }
    double fraction = static_cast<double>((phase_ + rows_ * common::kGoldenRatio) >> 11U) * 0x1p-53;
    while (!candidates_.empty()) {
      double total = 0;
      for (const BlendedPart* part : candidates_) total += part->weight;
      double rest = fraction * total;
      auto chosen = candidates_.begin();
      for (; chosen + 1 != candidates_.end() && rest >= (*chosen)->weight; ++chosen)
        rest -= (*chosen)->weight;
      if (!(*chosen)->ended) return *chosen;
      fraction = rest / (*chosen)->weight;
      candidates_.erase(chosen);
    }
    return nullptr;
  }

  /// A small source may have no sample for some of the ranks, so that is only a warning.
  void report_empty(BlendedPart& part) const {
    if (part.start_cursors.size() == info_.stream.value().lanes) part.limit.value().give_up("at all");
    part.empty_warning.give(concat("the blend's source \"", part.name, "\" has no sample for this rank"));
  }

  /// Gives a source's result the blend's id and fields.
  StreamSample as_blended(StreamSample sample, const BlendedPart& part) {
    sample.id += part.id_shift();
    sample.source += part.first_source;
    if (sample.fields.empty()) return sample;
    fields_.clear();
    for (const std::size_t field : part.fields) fields_.push_back(sample.fields[field]);
    fields_.push_back(view_of_bytes(part.name));
    sample.fields = fields_;
    return sample;
  }

  [[nodiscard]] const BlendedPart& part_of(std::int64_t id) const {
    return *std::prev(std::ranges::upper_bound(parts_, file_of(id), {}, &BlendedPart::first_file));
  }

  std::vector<BlendedPart> parts_;
  common::Seconds timeout_;
  std::uint64_t files_ = 0;
  std::uint32_t sources_ = 0;
  std::uint64_t phase_ = 0;
  std::uint64_t rows_ = 0;
  std::vector<BlendedPart*> candidates_;
  std::vector<common::TensorView> fields_;
};

std::unique_ptr<StreamSource> open_blend(const proto::Arguments& arguments, const StreamSettings& settings,
                                         Reporter& reporter) {
  const auto sources = arguments["sources"].members();
  if (!sources || sources->empty()) arguments.refuse("sources", "a mapping from names to sources");
  const auto given = arguments["weights"].members();
  std::vector<double> weights;
  for (const auto& [name, options] : *sources)
    weights.push_back(arguments["weights"][name].number().value_or(-1));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (!given || given->size() != sources->size() || std::ranges::min(weights) < 0 || total == 0 ||
      !std::isfinite(total))
    arguments.refuse("weights",
                     "a mapping from each source's name to a number, with none negative and not all zero");

  StreamSettings shared = settings;
  shared.buffer /= sources->size();
  std::vector<BlendedPart> parts;
  for (const auto& [name, options] : *sources) {
    const double weight = weights[parts.size()];
    parts.push_back({name, open_as_stream(options, shared, reporter), weight});
  }
  return std::make_unique<Blend>(std::move(parts), reporter);
}

}  // namespace

SourceDefinition define_blend() {
  return {.schema = {"blend",
                     "Streams rows from several sources, in proportion to their weights.",
                     {Parameter::structure("sources"), Parameter::structure("weights")}},
          .open = [](const proto::Arguments& arguments, Reporter& reporter) -> std::unique_ptr<Source> {
            return open_blend(arguments, {}, reporter);
          },
          .open_stream = open_blend};
}

}  // namespace stoker::daemon

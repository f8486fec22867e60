#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/errors.hpp"
#include "common/permutation.hpp"
#include "daemon/sources/common_fields.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/parts_read.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

// One source of a mix. The stream for a seed must never change, so neither may the mapping from the mix's ids
// to its samples.

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

struct MixedPart {
  std::unique_ptr<Source> source;
  std::uint64_t end = 0;  ///< The end of its range of the mix's positions.
  common::Permutation order;
  std::vector<std::size_t> fields{};  ///< For each field of the mix, the number of that field in this source.
  std::vector<common::TensorView> sample{};
  std::vector<bool> wanted{};
};

class Mix final : public Source {
 public:
  Mix(std::vector<MixedPart> parts, Reporter& reporter)
      : parts_(std::move(parts)), positions_(parts_.back().end, 0), parts_read_(parts_.size()) {
    info_.count = parts_.back().end;
    choose_fields(reporter);
    for (MixedPart& part : parts_) {
      const SourceInfo& own = part.source->info();
      part.sample.resize(own.fields.size());
      part.wanted.resize(own.fields.size());
      info_.fingerprint = common::derive(common::derive(info_.fingerprint, own.fingerprint), part.end);
      info_.origin += (info_.origin.empty() ? "a mix of " : ", ") + own.origin;
      info_.reads_ahead = info_.reads_ahead || own.reads_ahead;
      info_.remote = info_.remote || own.remote;
      if (info_.annotated_field.empty()) info_.annotated_field = own.annotated_field;
    }
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }

  std::string_view name(std::uint64_t id) override {
    if (id >= info_.count) return {};
    const auto [part, own] = locate(id);
    const std::string_view given = part.source->name(own);
    return given.empty() ? part.source->info().origin : given;
  }

  std::string_view key(std::uint64_t id) override {
    const auto [part, own] = locate(id);
    return part.source->key(own);
  }

  [[nodiscard]] std::optional<std::int64_t> label_of(const std::string& class_name) const override {
    const std::optional<std::int64_t> label = parts_[0].source->label_of(class_name);
    const auto agrees = [&](const MixedPart& part) { return part.source->label_of(class_name) == label; };
    return std::ranges::all_of(parts_, agrees) ? label : std::nullopt;
  }

  void read_ahead(std::uint64_t id) override {
    const auto [part, own] = locate(id);
    if (part.source->info().reads_ahead) part.source->read_ahead(own);
  }

  void start_reading_ahead() override {
    for (const MixedPart& part : parts_) part.source->start_reading_ahead();
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    read_part(id, fields, [](MixedPart& part, std::uint64_t own) { part.source->read(own, part.sample); });
  }

  void read_fields(std::uint64_t id, const std::vector<bool>& wanted,
                   std::span<common::TensorView> fields) override {
    read_part(id, fields, [&](MixedPart& part, std::uint64_t own) {
      for (std::size_t field = 0; field < wanted.size(); ++field)
        part.wanted[part.fields[field]] = wanted[field];
      part.source->read_fields(own, part.wanted, part.sample);
    });
  }

  [[nodiscard]] std::optional<proto::Shape> annotated_shape() const override {
    return parts_[last_part_].source->annotated_shape();
  }

  void end_scan() override {
    for (const MixedPart& part : parts_) part.source->end_scan();
  }

  bool confirm_reads() override {
    return parts_read_.confirm([this](std::size_t part) { return parts_[part].source->confirm_reads(); });
  }

 private:
  /// Has `fill_sample` read the sample from the source that holds it, and points `fields` at the result.
  template <class FillSample>
  void read_part(std::uint64_t id, std::span<common::TensorView> fields, const FillSample& fill_sample) {
    STOKER_CHECK(id < info_.count && fields.size() == info_.fields.size());
    const auto [part, own] = locate(id);
    last_part_ = &part - parts_.data();
    parts_read_.note(last_part_);
    fill_sample(part, own);
    for (std::size_t field = 0; field < fields.size(); ++field)
      fields[field] = part.sample[part.fields[field]];
  }

  void choose_fields(Reporter& reporter) {
    std::vector<const SourceInfo*> infos;
    infos.reserve(parts_.size());
    for (const MixedPart& part : parts_) infos.push_back(&part.source->info());
    CommonFields common = find_common_fields(infos, "mix", reporter);
    info_.fields = std::move(common.fields);
    info_.classes = std::move(common.classes);
    for (std::size_t part = 0; part < parts_.size(); ++part)
      parts_[part].fields = std::move(common.positions[part]);
  }

  /// Returns the source and its own id for an id of the mix. The ids are permuted into positions, and a
  /// source's samples repeat evenly over its range of positions.
  std::pair<MixedPart&, std::uint64_t> locate(std::uint64_t id) {
    const std::uint64_t position = positions_(id);
    MixedPart& part = *std::ranges::upper_bound(parts_, position, {}, &MixedPart::end);
    return {part, part.order(position % part.source->info().count)};
  }

  std::vector<MixedPart> parts_;
  common::Permutation positions_;
  PartsRead parts_read_;
  std::size_t last_part_ = 0;
  SourceInfo info_;
};

std::unique_ptr<Source> open_mix(const proto::Arguments& arguments, Reporter& reporter) {
  const std::vector<proto::Document> sources =
      arguments["sources"].list().value_or(std::vector<proto::Document>());
  if (sources.empty()) arguments.refuse("sources", "a list of at least one source");
  const std::vector<double> weights = arguments.numbers("weights");
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (weights.size() != sources.size() || std::ranges::min(weights) < 0 || total == 0 ||
      !std::isfinite(total)) {
    arguments.refuse("weights", "one number for each source, none negative and not all zero");
  }
  const auto samples = static_cast<double>(arguments.integer("samples"));

  std::vector<MixedPart> parts;
  double sum = 0;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    std::unique_ptr<Source> source = open_source(sources[i], reporter);
    if (source->info().stream) throw BadSpec("mix needs random access, which a stream lacks: use blend");
    warn_of_random_reads(source->info(), "mix", reporter);
    const common::Permutation order(source->info().count, i + 1);
    sum += weights[i];
    const auto end = static_cast<std::uint64_t>(std::llround(sum / total * samples));
    if (weights[i] > 0 && end == (parts.empty() ? 0 : parts.back().end)) {
      reporter.warn(concat("mix: the share of ", source->info().origin,
                           " rounds to no sample, so it is left out: raise its weight, or samples"));
    }
    parts.push_back({std::move(source), end, order});
  }
  return std::make_unique<Mix>(std::move(parts), reporter);
}

}  // namespace

SourceDefinition define_mix() {
  return {.schema = {"mix",
                     "Takes samples from several sources, in proportion to their weights.",
                     {Parameter::structure("sources"), Parameter::numbers("weights"),
                      Parameter::integer("samples", 1, std::int64_t{1} << 52U)}},
          .open = open_mix};
}

}  // namespace stoker::daemon

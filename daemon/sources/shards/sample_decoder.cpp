#include "daemon/sources/shards/sample_decoder.hpp"

#include <algorithm>

#include "daemon/sources/missing.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::BadSpec;
using proto::concat;

std::optional<std::uint32_t> ScannedSamples::find_part(std::string_view name) const {
  const auto found = std::ranges::find(parts(), name, &SamplePart::name);
  if (found == parts().end()) return std::nullopt;
  return static_cast<std::uint32_t>(found - parts().begin());
}

void ScannedSamples::warn_if_missing(const SamplePart& part, Reporter& reporter) const {
  if (!some_lack(part)) return;
  reporter.warn(concat(
      "only ", part.tally.samples, " of ", count() - damaged(), " samples of ", origin(), " have \"",
      part.name, "\", and the others are bad samples: choose with fields what to read, or ", kMissingRemedy));
}

std::vector<Selection> parse_selections(const proto::Arguments& arguments) {
  if (!arguments.has("fields")) return {};
  const proto::Document given = arguments["fields"];
  std::vector<Selection> selections;
  if (const auto members = given.members()) {
    for (const auto& [field, from] : *members) selections.push_back({field, from.text().value_or("")});
  } else {
    for (const proto::Document& item : given.list().value_or(std::vector{given})) {
      const std::string name = item.text().value_or("");
      selections.push_back({name, name});
    }
  }
  const auto wrong = [&](const Selection& each) {
    const auto same = [&](const Selection& other) { return other.field == each.field; };
    return each.field.empty() || each.from.empty() ||
           std::count_if(selections.begin(), selections.end(), same) > 1;
  };
  if (selections.empty() || std::any_of(selections.begin(), selections.end(), wrong))
    arguments.refuse("fields", "a list of different names, or a mapping from new names to those");
  return selections;
}

std::vector<Selection> select_all(const ScannedSamples& samples,
                                  const std::function<std::string(const SamplePart&)>& field_name) {
  std::vector<Selection> selections;
  for (const SamplePart& part : samples.parts()) {
    if (part.tally.samples > 0) selections.push_back({field_name ? field_name(part) : part.name, part.name});
  }
  std::ranges::sort(selections, {}, &Selection::field);
  return selections;
}

void refuse_absent(const Selection& selection, const std::vector<Selection>& all,
                   const ScannedSamples& samples) {
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const Selection& each : all) names.emplace_back(each.field);
  throw BadSpec(concat("fields: no sample of ", samples.origin(), " has \"", selection.from, "\"; name ",
                       proto::alternatives(names)));
}

proto::FieldType type_of_numbers(proto::DType dtype, const SamplePart::Tally& tally) {
  if (tally.max_values == 0 || tally.min_values != tally.max_values)
    return {proto::FieldKind::ragged, dtype, {proto::kVaries}};
  if (tally.max_values == 1) return {proto::FieldKind::tensor, dtype, {}};
  return {proto::FieldKind::tensor, dtype, {static_cast<std::int64_t>(tally.max_values)}};
}

common::TensorView view_of_numbers(const proto::Field& field, const void* values, std::size_t count) {
  const proto::FieldType& type = field.type;
  const auto* data = static_cast<const std::byte*>(values);
  proto::Shape shape = type.shape;
  if (type.kind == proto::FieldKind::ragged) {
    shape[0] = 1;
    shape[0] = static_cast<std::int64_t>(count / shape.elements());
  }
  if (count != shape.elements()) {
    throw common::BadSample(concat("its \"", field.name, "\" has ", count, " values, and not ",
                                   shape.elements(), " as the others'"));
  }
  return {*type.dtype, shape, data};
}

}  // namespace stoker::daemon

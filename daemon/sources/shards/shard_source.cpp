#include "daemon/sources/shards/shard_source.hpp"

#include <algorithm>

#include "daemon/sources/files/file_list.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::BadSpec;
using proto::concat;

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

ShardSource::ShardSource(const ShardFormat& format, const std::vector<std::string>& paths, Reporter& reporter)
    : info_{.fields = {}, .classes = {}, .origin = origin_of(paths), .reads_ahead = true},
      shards_(paths, info_.origin, format.is_compressed, reporter),
      index_(format, shards_, info_.origin, reporter) {
  const ShardIndex::Footer& totals = index_.totals();
  info_.remote = shards_.remote();
  info_.count = totals.samples;
  info_.fingerprint = totals.fingerprint;
  if (totals.left_out > 0) {
    std::string location;
    shards_.append_location(totals.first_left_out_shard, totals.first_left_out_offset, location);
    reporter.warn(concat(totals.left_out, totals.left_out == 1 ? " entry of " : " entries of ", info_.origin,
                         " cannot be part of a sample and will not be read. The first is ", location, ": ",
                         index_.why_first_left_out()));
  }
  if (totals.samples == 0) throw BadSpec(concat("there is no sample in ", info_.origin));
  if (totals.damaged == 0) return;
  const std::string first =
      concat(ShardSource::name(totals.first_damaged), ": ", index_[totals.first_damaged].note);
  if (totals.damaged == totals.samples) throw BadSpec("no sample can be read. The first is " + first);
  reporter.warn(concat(totals.damaged, " of ", totals.samples, " samples cannot be read, and need ",
                       "on_error=\"skip\" or a new copy of the file. The first is ", first));
}

std::string_view ShardSource::name(std::uint64_t id) {
  name_.clear();
  if (id < info_.count) {
    const ShardIndex::Sample sample = index_[id];
    shards_.append_location(sample.shard, sample.offset, name_);
  }
  return name_;
}

void ShardSource::read_ahead(std::uint64_t id) {
  const ShardIndex::Sample sample = index_[id];
  if (!sample.damaged()) shards_.read_ahead(sample.shard, sample.offset, sample.size);
}

std::vector<Selection> ShardSource::select_all() const {
  std::vector<Selection> selections;
  for (const SamplePart& part : index_.parts()) selections.push_back({field_name(part), part.name});
  std::sort(selections.begin(), selections.end(),
            [](const Selection& left, const Selection& right) { return left.field < right.field; });
  return selections;
}

std::optional<std::uint32_t> ShardSource::find_part(std::string_view name) const {
  for (std::uint32_t part = 0; part < index_.parts().size(); ++part) {
    if (index_.parts()[part].name == name) return part;
  }
  return std::nullopt;
}

void ShardSource::refuse_absent(const Selection& selection) const {
  const std::vector<Selection> all = select_all();
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const Selection& each : all) names.emplace_back(each.field);
  throw BadSpec(concat("fields: no sample of ", info_.origin, " has \"", selection.from, "\"; name ",
                       proto::alternatives(names)));
}

bool ShardSource::some_lack(const SamplePart& part) const {
  return part.tally.samples < info_.count - index_.totals().damaged;
}

void ShardSource::warn_if_missing(const SamplePart& part, Reporter& reporter) const {
  if (!some_lack(part)) return;
  const std::uint64_t undamaged = info_.count - index_.totals().damaged;
  reporter.warn(concat(
      "only ", part.tally.samples, " of ", undamaged, " samples of ", info_.origin, " have \"", part.name,
      "\", and the others are bad samples: choose with fields what to read, or ", kMissingRemedy));
}

std::span<char> ShardSource::read_record(std::uint64_t id) {
  const ShardIndex::Sample sample = index_[id];
  if (sample.damaged()) throw common::BadSample(std::string(sample.note));
  const std::span<char> bytes = room(sample.size);
  shards_.read(sample.shard, sample.offset, bytes);
  return bytes;
}

std::span<char> ShardSource::room(std::size_t size) {
  if (buffer_.size() < size) buffer_.resize(size);
  return std::span(buffer_).first(size);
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

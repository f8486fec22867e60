#include "daemon/pipeline/columns.hpp"

#include <algorithm>

#include "daemon/codecs/image/image_stores.hpp"
#include "daemon/pipeline/filler.hpp"
#include "daemon/pipeline/registry.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::Document;

/// A field of the batch, before its ops are compiled.
struct FieldRequest {
  std::string name;
  std::size_t input = 0;
  std::span<const Document> ops{};
  std::size_t place = 0;  ///< Sorts the batch's fields.

  [[nodiscard]] const Document* find(std::string_view op) const {
    const auto found =
        std::ranges::find_if(ops, [&](const Document& each) { return each["op"].text() == op; });
    return found == ops.end() ? nullptr : &*found;
  }
};

std::size_t find_field(const std::vector<proto::Field>& fields, const std::string& name) {
  return static_cast<std::size_t>(std::ranges::find(fields, name, &proto::Field::name) - fields.begin());
}

FieldRequest wish_for(const proto::FieldOps& chain, const std::vector<proto::Field>& fields) {
  FieldRequest wish{chain.field, 0, chain.ops, find_field(fields, chain.field)};
  std::string input = chain.field;
  if (!chain.ops.empty() && chain.ops[0]["op"].text() == "field") {
    input = find_op(chain.ops[0])->read(chain.ops[0]).text("field");
    wish.ops = wish.ops.subspan(1);
  }
  wish.input = find_field(fields, input);
  if (wish.input < fields.size()) return wish;
  std::vector<std::string_view> names(fields.size());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = fields[i].name;
  throw BadSpec(concat("ops: the source has no field \"", input, "\"; name ", proto::alternatives(names)));
}

/// A field that is only the input of others is left out.
std::vector<FieldRequest> wishes_for(const proto::Spec& spec, const std::vector<proto::Field>& fields) {
  std::vector<FieldRequest> wishes;
  wishes.reserve(spec.ops.size() + fields.size());
  for (const proto::FieldOps& chain : spec.ops) wishes.push_back(wish_for(chain, fields));
  for (std::size_t field = 0; field < fields.size(); ++field) {
    const auto covers = [&](const FieldRequest& wish) { return wish.input == field || wish.place == field; };
    if (std::ranges::none_of(wishes, covers)) wishes.push_back({fields[field].name, field, {}, field});
  }
  std::ranges::stable_sort(wishes, {}, &FieldRequest::place);
  return wishes;
}

Chain compile(const FieldRequest& wish, const proto::FieldType& input, ChainContext context) {
  context.field = wish.name;
  try {
    return {wish.ops, input, context};
  } catch (const BadSpec& error) {
    throw BadSpec(concat("ops for \"", wish.name, "\": ", error.what()));
  }
}

}  // namespace

Columns::Columns(const proto::Spec& spec, const SourceInfo& source, Reporter& reporter) {
  const std::vector<FieldRequest> wishes = wishes_for(spec, source.fields);
  bool decodes = false;
  for (const FieldRequest& wish : wishes) {
    decodes = decodes || wish.find("decode_image") != nullptr;
    const Document* follow = wish.find("follow");
    const auto leader = std::ranges::find(
        wishes, follow != nullptr ? (*follow)["field"].text() : std::nullopt, &FieldRequest::name);
    if (leader == wishes.end()) continue;
    if (leader->find("follow") != nullptr) {
      throw BadSpec(concat("ops for \"", wish.name, "\": follow names \"", leader->name,
                           "\", which follows a field itself: name that one"));
    }
    (*trails_)[leader->name];
  }
  const ChainContext context{open_image_stores(source.origin, spec.cache, decodes, reporter), trails_};

  std::vector<std::size_t> places(wishes.size());
  for (const bool followers : {false, true}) {
    for (std::size_t i = 0; i < wishes.size(); ++i) {
      const FieldRequest& wish = wishes[i];
      if ((wish.find("follow") != nullptr) != followers) continue;
      places[i] = columns_.size();
      columns_.push_back(
          {compile(wish, source.fields[wish.input].type, context), wish.input, 0, field_key(wish.name)});
    }
  }
  for (std::size_t i = 0; i < wishes.size(); ++i)
    add_fields(columns_[places[i]], wishes[i].name, spec.time_major);
  if (spec.time_major &&
      std::ranges::none_of(fields_, [](const proto::Field& field) { return field.type.sequence; })) {
    throw BadSpec("time_major finds no sequence among the fields: give one pad_sequence");
  }
}

void Columns::add_fields(Column& column, const std::string& name, bool time_major) {
  const auto add = [this](const std::string& field, const proto::FieldType& type) {
    if (find_field(fields_, field) < fields_.size()) {
      throw BadSpec(concat("ops: two fields would be named \"", field, "\"; rename one with the op field"));
    }
    fields_.push_back({field, type});
  };
  proto::FieldType type = column.chain.output();
  const bool image = name == "image" || column.chain.treats_images();
  type.sequence = time_major && type.kind == proto::FieldKind::tensor &&
                  (type.sequence || (type.shape.rank() >= 2 && !image));
  column.field = static_cast<std::uint32_t>(fields_.size());
  add(name, type);
  for (const std::string& suffix : column.chain.extra_names())
    add(name + suffix, {proto::FieldKind::tensor, proto::DType::int64, {}});
}

}  // namespace stoker::daemon

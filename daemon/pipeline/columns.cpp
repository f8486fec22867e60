#include "daemon/pipeline/columns.hpp"

#include <algorithm>
#include <map>

#include "daemon/pipeline/batch_ops.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {

std::vector<std::string> names_of(std::span<const proto::Field> fields) {
  std::vector<std::string> names(fields.size());
  std::ranges::transform(fields, names.begin(), &proto::Field::name);
  return names;
}

Chain compile_chain(std::span<const proto::Document> ops, const proto::FieldType& input,
                    const ChainContext& context) {
  try {
    return {ops, input, context};
  } catch (const proto::BadSpec& error) {
    refuse_ops(context.field, error.what());
  }
}

Columns::Columns(const proto::Spec& spec, const BatchSignature& batch, const Source& source,
                 Reporter& reporter)
    : wiring_(spec.ops, batch, names_of(source.info().fields), reporter) {
  const SourceInfo& info = source.info();
  for (const FieldRequest& request : wiring_.requests()) {
    if (request.any(&proto::OpTraits::runs_in_python))
      refuse_ops(request.name, "only a Loader in Python can run the op python");
  }
  const std::vector<Wire> wires = wiring_.connect(names_of(info.fields), "source");
  ChainContext context = wiring_.shared_context(info.origin, spec.cache, reporter);
  // For each position in the batch, this has the index of the column and the name of its field.
  std::map<std::size_t, std::pair<std::size_t, std::string>> outputs;
  for (const Wire& wire : wires) {
    const proto::Field& input = info.fields[wire.input.value()];
    const FieldRequest unchanged{input.name, input.name};
    const FieldRequest& request = wire.request ? wiring_.requests()[*wire.request] : unchanged;
    context.field = request.name;
    context.shared_decode = request.shared_decode;
    context.annotated_by = request.input == info.annotated_field ? &source : nullptr;
    if (!outputs.try_emplace(wire.position, columns_.size(), request.name).second)
      refuse_duplicate_field(request.name);
    columns_.push_back(
        {compile_chain(request.ops, input.type, context), wire.input.value(), 0, field_key(request.name)});
  }
  for (const auto& [position, output] : outputs)
    add_fields(columns_[output.first], output.second, spec.time_major);
  connect_side_inputs(info);
  const auto is_sequence = [](const proto::Field& field) { return field.type.sequence; };
  if (spec.time_major && std::ranges::none_of(fields_, is_sequence)) refuse_time_major();
  for (const std::string& name : batch.fields) {
    const auto field = std::ranges::find(fields_, name, &proto::Field::name);
    if (field == fields_.end()) refuse_missing_batch_field(name, names_of(fields_));
    if (field->type.kind != proto::FieldKind::tensor || field->type.sequence)
      refuse_unstacked_batch_field(name);
  }
}

void Column::fill_side_input() {
  std::vector<std::byte> bytes(result->shape.bytes(result->dtype));
  chain.decode();
  chain.write(bytes.data());
  side_input->assign({result->dtype, result->shape, bytes.data()});
}

void Columns::connect_side_inputs(const SourceInfo& info) {
  for (auto& [name, side_input] : wiring_.side_inputs()) {
    const proto::FieldType* type = nullptr;
    if (std::ranges::count(wiring_.requests(), name, &FieldRequest::name) > 0) {
      const auto field = std::ranges::find(fields_, name, &proto::Field::name) - fields_.begin();
      Column& column = *std::ranges::find(columns_, field, &Column::field);
      column.side_input = &side_input;
      type = &column.chain.output();
    } else {
      const std::size_t field = find_field(info, name, "ops");
      plain_side_inputs_.emplace_back(field, &side_input);
      type = &info.fields[field].type;
    }
    if (type->kind != proto::FieldKind::tensor && type->kind != proto::FieldKind::ragged)
      refuse_side_input(name, to_string(*type));
  }
}

void Columns::mark_side_inputs(std::vector<bool>& fields) const {
  for (const auto& [field, side_input] : plain_side_inputs_) fields[field] = true;
}

void Columns::add_fields(Column& column, const std::string& name, bool time_major) {
  const auto add = [this](const std::string& field, const proto::FieldType& type) {
    if (std::ranges::find(fields_, field, &proto::Field::name) != fields_.end())
      refuse_duplicate_field(field);
    fields_.push_back({field, type});
  };
  proto::FieldType type = column.chain.output();
  type.sequence = time_major && type.kind == proto::FieldKind::tensor &&
                  is_time_major(name, type.sequence, column.chain.treats_images(), type.shape.rank());
  column.field = static_cast<std::uint32_t>(fields_.size());
  add(name, type);
  for (const std::string& suffix : column.chain.extra_names())
    add(name + suffix, {proto::FieldKind::tensor, proto::DType::int64, {}});
}

}  // namespace stoker::daemon

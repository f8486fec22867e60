#include "daemon/sources/missing.hpp"

#include <algorithm>

#include "daemon/sources/rows.hpp"
#include "daemon/sources/tables/numbers.hpp"
#include "proto/bytes_list.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::BadSpec;
using proto::concat;
using proto::DType;
using proto::FieldKind;

namespace {

bool fits_integer(std::int64_t value, DType dtype) {
  if (!is_integer(dtype) || (value < 0 && name(dtype).starts_with('u'))) return false;
  const std::size_t bits = 8 * size_of(dtype) - (name(dtype).starts_with('u') ? 0 : 1);
  return bits == 64 || (value < 0 ? ~value : value) >> bits == 0;
}

}  // namespace

DefaultValue::DefaultValue(const proto::Field& field, const proto::Document& value)
    : dtype_(field.type.dtype.value()), shape_(field.type.shape) {
  const bool numbers = field.type.kind == FieldKind::tensor || field.type.kind == FieldKind::ragged;
  if (numbers ? store_numbers(field.type, value) : store_strings(field.type, value)) return;
  throw BadSpec(concat("missing: \"", field.name, "\" is ", to_string(field.type),
                       ", so its default cannot be ", value.dump().substr(0, 80)));
}

bool DefaultValue::store_strings(const proto::FieldType& type, const proto::Document& value) {
  std::optional<std::string> packed = value.text();
  if (type.kind == FieldKind::bytes_list) {
    packed.emplace();
    for (const proto::Document& item : value.list().value_or(std::vector{value})) {
      if (!item.text()) return false;
      proto::append_to_bytes_list(item.text().value(), *packed);
    }
  }
  if (!packed || (type.kind == FieldKind::text && !proto::is_utf8(*packed))) return false;
  append(packed->data(), packed->size());
  shape_ = {std::ssize(bytes_)};
  return true;
}

bool DefaultValue::store_numbers(const proto::FieldType& type, const proto::Document& value) {
  for (std::size_t axis = 0; type.kind == FieldKind::ragged && axis < shape_.rank(); ++axis) {
    if (axis == 0 || shape_[axis] <= 0) shape_[axis] = 1;
  }
  const std::uint64_t row = shape_.elements();
  const std::vector<proto::Document> items = value.list().value_or(std::vector(row, value));
  if (type.kind == FieldKind::ragged) shape_[0] = static_cast<std::int64_t>(items.size() / row);
  return items.size() == shape_.elements() &&
         std::ranges::all_of(items, [&](const proto::Document& item) { return append_number(item); });
}

bool DefaultValue::append_number(const proto::Document& value) {
  const std::optional<std::int64_t> integer = value.integer();
  const std::optional<double> number = value.number();
  if (integer && fits_integer(*integer, dtype_)) {
    // The low bytes come first.
    append(&*integer, size_of(dtype_));
  } else if (const std::optional<bool> truth = value.boolean(); dtype_ == DType::boolean && truth) {
    append(&*truth, sizeof(*truth));
  } else if (dtype_ == DType::float64 && number) {
    append(&*number, sizeof(*number));
  } else if (dtype_ == DType::float32 && number && fits_float(*number)) {
    const auto rounded = static_cast<float>(*number);
    append(&rounded, sizeof(rounded));
  } else {
    return false;
  }
  return true;
}

void DefaultValue::append(const void* data, std::size_t size) {
  const auto* first = static_cast<const std::byte*>(data);
  bytes_.insert(bytes_.end(), first, first + size);
}

MissingOption::MissingOption(const proto::Arguments& arguments) : given_(arguments["missing"]) {
  if (given_.is_null() || given_.text() == "error" || drops()) return;
  const auto defaults = given_.members();
  if (!defaults || std::ranges::any_of(*defaults, [](const auto& each) { return each.second.is_null(); }))
    arguments.refuse("missing", R"("error", "drop", or a mapping from field names to numbers or text)");
}

std::optional<DefaultValue> MissingOption::default_for(const proto::Field& field) const {
  const proto::Document value = given_[field.name];
  return value.is_null() ? std::nullopt : std::optional(DefaultValue(field, value));
}

void MissingOption::check_names(const SourceInfo& info) const {
  if (const auto defaults = given_.members()) {
    for (const auto& [field, value] : *defaults) find_field(info, field, "missing");
  }
}

std::unique_ptr<Source> drop_incomplete(std::unique_ptr<Source> source, SampleIds complete) {
  if (complete.size() == source->info().count) return source;
  if (!complete.empty()) return make_subset(std::move(source), std::move(complete));
  throw BadSpec(
      concat("every sample of ", source->info().origin,
             " lacks some field, so missing=\"drop\" leaves none: choose with fields what to read"));
}

std::unique_ptr<Source> drop_incomplete(std::unique_ptr<Source> source,
                                        const std::function<bool(std::uint64_t id)>& is_complete,
                                        Reporter& reporter) {
  SampleIds complete = scan_samples(*source, is_complete, "checking", reporter);
  return drop_incomplete(std::move(source), std::move(complete));
}

}  // namespace stoker::daemon

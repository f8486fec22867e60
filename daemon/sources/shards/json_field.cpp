#include "daemon/sources/shards/json_field.hpp"

#include <cmath>
#include <span>

#include "common/errors.hpp"
#include "proto/encoding.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;
using proto::DType;

bool is_json_list(const JsonValue& value) { return value.as<JsonValue::List>() != nullptr; }

/// Returns a list's items, or else the value itself. An item that is a list or an object is followed by its
/// contents.
std::span<const JsonValue> json_items(const JsonValue& value) {
  return is_json_list(value) ? value.inside() : std::span(&value, 1);
}

std::optional<JsonField::Type> json_type_of(const JsonValue& value) {
  using Type = JsonField::Type;
  if (value.as<std::int64_t>() != nullptr || value.as<std::uint64_t>() != nullptr) return Type::integer;
  if (value.as<double>() != nullptr) return Type::real;
  if (value.as<std::string_view>() != nullptr) return Type::text;
  return value.as<bool>() != nullptr ? std::optional(Type::truth) : std::nullopt;
}

std::optional<std::int64_t> exact_json_integer(const JsonValue& value) {
  if (const auto* integer = value.as<std::int64_t>()) return *integer;
  const auto* real = value.as<double>();
  const bool exact = real != nullptr && *real == std::trunc(*real) && std::abs(*real) <= 0x1p53;
  return exact ? std::optional(static_cast<std::int64_t>(*real)) : std::nullopt;
}

std::optional<double> exact_json_real(const JsonValue& value) {
  if (const auto* real = value.as<double>()) return *real;
  const auto* integer = value.as<std::int64_t>();
  const bool exact = integer != nullptr && std::abs(static_cast<double>(*integer)) < 0x1p53;
  return exact ? std::optional(static_cast<double>(*integer)) : std::nullopt;
}

template <class Number>
bool append_json_number(std::optional<Number> number, std::vector<char>& out) {
  if (number)
    out.insert(out.end(), reinterpret_cast<const char*>(&*number),
               reinterpret_cast<const char*>(&*number + 1));
  return number.has_value();
}

std::string describe_json_value(const JsonValue& value) {
  if (const auto* integer = value.as<std::int64_t>()) return concat(*integer);
  if (const auto* large = value.as<std::uint64_t>()) return concat(*large);
  if (const auto* real = value.as<double>()) return concat(*real);
  if (const auto* truth = value.as<bool>()) return *truth ? "true" : "false";
  if (value.as<std::string_view>() != nullptr) return "a text";
  return is_json_list(value) ? "a list" : value.as<JsonValue::Object>() != nullptr ? "an object" : "null";
}

}  // namespace

bool JsonField::occurs_in(const JsonDocument& document) const { return document.find(key_) != nullptr; }

bool JsonField::learn_from(const JsonDocument& document) {
  const JsonValue* value = document.find(key_);
  if (value == nullptr) return false;
  if (!is_list_) is_list_ = is_json_list(*value);
  for (const JsonValue& item : is_declared_ ? std::span<const JsonValue>() : json_items(*value)) {
    // The values inside a nested list or object must not decide the field's type.
    if (item.descendants > 0) break;
    const std::optional<Type> own = json_type_of(item);
    if (!type_ || (type_ == Type::integer && own == Type::real)) type_ = own;
  }
  return true;
}

std::optional<proto::FieldType> JsonField::type() const {
  const bool is_list = is_list_.value_or(false);
  if (!type_ || (is_list && type_ == Type::text)) return std::nullopt;
  if (type_ == Type::text) return proto::FieldType::of_text();
  const DType dtype = type_ == Type::integer ? DType::int64
                      : type_ == Type::real  ? DType::float64
                                             : DType::boolean;
  if (is_list) return proto::FieldType{proto::FieldKind::ragged, dtype, {proto::kVaries}};
  return proto::FieldType{proto::FieldKind::tensor, dtype, {}};
}

common::TensorView JsonField::read(const JsonDocument& document) {
  const JsonValue* value = document.find(key_);
  if (value == nullptr)
    throw BadSample(concat("it has no \"", subject_, "\": set missing to \"drop\", or give that a default"));
  const proto::FieldType field = type().value();
  const bool is_list = field.kind == proto::FieldKind::ragged;
  const auto refuse = [&](const JsonValue& item) {
    throw BadSample(concat(
        "its \"", subject_, "\" has ", describe_json_value(item), ", but the field is ", to_string(field),
        is_declared_ ? "" : ", as the first samples showed. If that is wrong, set dtypes"));
  };
  if (is_json_list(*value) != is_list) refuse(*value);
  values_.clear();
  for (const JsonValue& item : json_items(*value)) {
    if (const auto* text = item.as<std::string_view>(); text != nullptr && type_ == Type::text) {
      values_.assign(text->begin(), text->end());
      if (!proto::is_utf8({values_.data(), values_.size()}))
        throw BadSample(concat("its \"", subject_, "\" is not UTF-8"));
    } else if (const auto* truth = item.as<bool>(); truth != nullptr && type_ == Type::truth) {
      values_.push_back(*truth ? 1 : 0);
    } else if (!(type_ == Type::integer && append_json_number(exact_json_integer(item), values_)) &&
               !(type_ == Type::real && append_json_number(exact_json_real(item), values_))) {
      refuse(item);
    }
  }
  const DType dtype = field.dtype.value();
  const auto count = static_cast<std::int64_t>(values_.size() / size_of(dtype));
  return {dtype, field.kind == proto::FieldKind::tensor ? proto::Shape() : proto::Shape{count},
          reinterpret_cast<const std::byte*>(values_.data())};
}

}  // namespace stoker::daemon

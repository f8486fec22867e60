#include "daemon/sources/shards/json_field.hpp"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>

#include <cmath>
#include <span>

#include "common/errors.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;
using proto::DType;

/// Returns null if there is no such value, or if it is JSON's null. As in Python, the last member of a name
/// counts.
const rapidjson::Value* find_json_value(const rapidjson::Value& object, std::string_view key) {
  if (!object.IsObject()) return nullptr;
  const rapidjson::Value* whole = nullptr;
  const rapidjson::Value* nested = nullptr;
  for (const auto& member : object.GetObject()) {
    const std::string_view name(member.name.GetString(), member.name.GetStringLength());
    if (key == name) whole = &member.value;
    if (key.size() > name.size() && key.starts_with(name) && key[name.size()] == '.')
      nested = find_json_value(member.value, key.substr(name.size() + 1));
  }
  return whole == nullptr ? nested : whole->IsNull() ? nullptr : whole;
}

std::span<const rapidjson::Value> json_items(const rapidjson::Value& value) {
  return value.IsArray() ? std::span(value.Begin(), value.Size()) : std::span(&value, 1);
}

std::optional<JsonField::Type> json_type_of(const rapidjson::Value& value) {
  using Type = JsonField::Type;
  if (value.IsNumber()) return value.IsDouble() ? Type::real : Type::integer;
  if (value.IsString()) return Type::text;
  return value.IsBool() ? std::optional(Type::truth) : std::nullopt;
}

std::optional<std::int64_t> exact_json_integer(const rapidjson::Value& value) {
  if (value.IsInt64()) return value.GetInt64();
  if (!value.IsDouble()) return std::nullopt;
  const double real = value.GetDouble();
  return real == std::trunc(real) && std::abs(real) <= 0x1p53 ? std::optional(static_cast<std::int64_t>(real))
                                                              : std::nullopt;
}

std::optional<double> exact_json_real(const rapidjson::Value& value) {
  if (!value.IsNumber()) return std::nullopt;
  const bool exact = value.IsDouble() || (value.IsInt64() && std::abs(value.GetDouble()) < 0x1p53);
  return exact ? std::optional(value.GetDouble()) : std::nullopt;
}

template <class Number>
bool append_json_number(std::optional<Number> number, std::vector<char>& out) {
  if (number)
    out.insert(out.end(), reinterpret_cast<const char*>(&*number),
               reinterpret_cast<const char*>(&*number + 1));
  return number.has_value();
}

std::string describe_json_value(const rapidjson::Value& value) {
  if (value.IsInt64()) return concat(value.GetInt64());
  if (value.IsUint64()) return concat(value.GetUint64());
  if (value.IsNumber()) return concat(value.GetDouble());
  if (value.IsBool()) return value.GetBool() ? "true" : "false";
  return value.IsString() ? "a text" : value.IsArray() ? "a list" : value.IsObject() ? "an object" : "null";
}

}  // namespace

struct JsonDocument::Parsed {
  std::string text;
  rapidjson::Document document;
};

JsonDocument::JsonDocument() : parsed_(std::make_unique<Parsed>()) {}
JsonDocument::~JsonDocument() = default;

void JsonDocument::parse(std::string_view bytes, const std::string& subject) {
  rapidjson::Document& document = parsed_->document;
  document.SetNull();
  document.GetAllocator().Clear();
  try {
    parsed_->text = proto::decode_text(bytes, subject);
  } catch (const proto::BadSpec& error) {
    throw BadSample(error.what());
  }
  // Python writes NaN and Infinity. The iterative parser cannot overflow the stack.
  constexpr unsigned kFlags =
      rapidjson::kParseNanAndInfFlag | rapidjson::kParseFullPrecisionFlag | rapidjson::kParseIterativeFlag;
  if (!document.ParseInsitu<kFlags>(parsed_->text.data()).HasParseError()) return;
  throw BadSample(concat(subject, " is not JSON at its byte ", document.GetErrorOffset(), ": ",
                         rapidjson::GetParseError_En(document.GetParseError())));
}

bool JsonField::occurs_in(const JsonDocument& document) const {
  return find_json_value(document.parsed_->document, key_) != nullptr;
}

bool JsonField::learn_from(const JsonDocument& document) {
  const rapidjson::Value* value = find_json_value(document.parsed_->document, key_);
  if (value == nullptr) return false;
  if (!is_list_) is_list_ = value->IsArray();
  for (const rapidjson::Value& item :
       is_declared_ ? std::span<const rapidjson::Value>() : json_items(*value)) {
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
  const rapidjson::Value* value = find_json_value(document.parsed_->document, key_);
  if (value == nullptr)
    throw BadSample(concat("it has no \"", subject_, "\": set missing to \"drop\", or give that a default"));
  const proto::FieldType field = type().value();
  const bool is_list = field.kind == proto::FieldKind::ragged;
  const auto refuse = [&](const rapidjson::Value& item) {
    throw BadSample(concat(
        "its \"", subject_, "\" has ", describe_json_value(item), ", but the field is ", to_string(field),
        is_declared_ ? "" : ", as the first samples showed. If that is wrong, set dtypes"));
  };
  if (value->IsArray() != is_list) refuse(*value);
  values_.clear();
  for (const rapidjson::Value& item : json_items(*value)) {
    if (type_ == Type::text && item.IsString()) {
      values_.assign(item.GetString(), item.GetString() + item.GetStringLength());
      if (!proto::is_utf8({values_.data(), values_.size()}))
        throw BadSample(concat("its \"", subject_, "\" is not UTF-8"));
    } else if (type_ == Type::truth && item.IsBool()) {
      values_.push_back(item.GetBool() ? 1 : 0);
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

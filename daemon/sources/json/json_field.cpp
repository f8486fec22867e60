#include "daemon/sources/json/json_field.hpp"

#include <cmath>
#include <span>

#include "common/errors.hpp"
#include "proto/bytes_list.hpp"
#include "proto/encoding.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;
using proto::DType;

bool is_json_list(const JsonValue& value) { return value.as<JsonValue::List>() != nullptr; }

std::optional<JsonField::Type> json_type_of(const JsonValue& value) {
  using Type = JsonField::Type;
  if (value.as<std::int64_t>() != nullptr) return Type::integer;
  if (value.as<std::uint64_t>() != nullptr) return Type::large_integer;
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

std::optional<std::uint64_t> exact_json_unsigned(const JsonValue& value) {
  if (const auto* large = value.as<std::uint64_t>()) return *large;
  const std::optional<std::int64_t> integer = exact_json_integer(value);
  return integer && *integer >= 0 ? std::optional<std::uint64_t>(*integer) : std::nullopt;
}

std::optional<double> exact_json_real(const JsonValue& value) {
  if (const auto* real = value.as<double>()) return *real;
  const auto* integer = value.as<std::int64_t>();
  const bool exact = integer != nullptr && std::abs(static_cast<double>(*integer)) < 0x1p53;
  return exact ? std::optional(static_cast<double>(*integer)) : std::nullopt;
}

template <class Number>
bool append_json_number(std::optional<Number> number, std::string& out) {
  if (number) out.append(reinterpret_cast<const char*>(&*number), sizeof(Number));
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

std::optional<JsonField::Type> JsonField::declared_type(const proto::Arguments& arguments,
                                                        const std::string& field) {
  // These are in the order of Type.
  constexpr std::array<std::string_view, 5> kNames{"int64", "float64", "str", "bool", "uint64"};
  if (arguments["dtypes"][field].is_null()) return std::nullopt;
  return static_cast<Type>(proto::Arguments(arguments["dtypes"], "dtypes").choice(field, kNames));
}

bool JsonField::occurs_in(const JsonDocument& document) {
  items_.clear();
  sizes_.clear();
  is_array_ = true;
  return document.root().as<JsonValue::Object>() != nullptr && gather(document.root(), key_, 0);
}

bool JsonField::gather(const JsonValue& value, std::string_view key, std::size_t depth) {
  constexpr std::size_t kMostDimensions = 6;
  if (is_json_list(value) && depth < kMostDimensions) {
    std::int64_t size = 0;
    for ([[maybe_unused]] const JsonValue& item : value.children()) ++size;
    if (depth == sizes_.size() && items_.empty()) sizes_.push_back(size);
    is_array_ = is_array_ && depth < sizes_.size() && sizes_[depth] == size;
    bool is_present = true;
    for (const JsonValue& item : value.children()) is_present = is_present && gather(item, key, depth + 1);
    return is_present;
  }
  if (key.empty()) {
    is_array_ = is_array_ && depth == sizes_.size();
    items_.push_back(&value);
    return value.as<std::nullptr_t>() == nullptr;
  }
  // As in Python, the last member of a name counts. A name with dots in it comes before a path.
  const JsonValue* found = nullptr;
  for (const JsonValue& member : value.children()) {
    const bool leads_on =
        key.size() > member.name.size() && key.starts_with(member.name) && key[member.name.size()] == '.';
    if (key == member.name || (leads_on && (found == nullptr || found->name != key))) found = &member;
  }
  return found != nullptr && gather(*found, key.substr(std::min(found->name.size() + 1, key.size())), depth);
}

bool JsonField::learn_from(const JsonDocument& document) {
  if (!occurs_in(document)) return false;
  // An empty list does not show how deep its items would lie.
  if (!rank_ || (!has_seen_item_ && !sizes_.empty())) rank_ = sizes_.size();
  has_seen_item_ = has_seen_item_ || !items_.empty();
  for (const JsonValue* item : items_) {
    if (const std::optional<Type> seen = json_type_of(*item)) learn_type(*seen);
  }
  return true;
}

void JsonField::learn_type(Type seen) {
  const bool is_wider = (type_ == Type::integer && (seen == Type::real || seen == Type::large_integer));
  if (!is_declared_ && (!type_ || is_wider)) type_ = seen;
}

std::optional<proto::FieldType> JsonField::type() const {
  const std::size_t rank = rank_.value_or(0);
  if (!type_ || (rank > 1 && type_ == Type::text)) return std::nullopt;
  if (type_ == Type::text) return rank == 0 ? proto::FieldType::of_text() : proto::FieldType::of_bytes_list();
  constexpr std::array kDTypes{DType::int64, DType::float64, DType::uint8, DType::boolean, DType::uint64};
  proto::FieldType type{rank == 0 ? proto::FieldKind::tensor : proto::FieldKind::ragged,
                        kDTypes.at(static_cast<std::size_t>(*type_)),
                        {}};
  while (type.shape.rank() < rank) type.shape = type.shape.stacked(proto::kVaries);
  return type;
}

common::TensorView JsonField::read(const JsonDocument& document) {
  if (!occurs_in(document))
    throw BadSample(concat("it has no \"", subject_,
                           "\", or a null there: set missing to \"drop\", or give that a default"));
  const proto::FieldType field = type().value();
  const auto refuse = [&](const std::string& found) {
    throw BadSample(
        concat("its \"", subject_, "\" has ", found, ", but the field is ", to_string(field),
               is_declared_ ? "" : ", as the first samples showed. If that is wrong, set dtypes"));
  };
  const std::size_t rank = rank_.value_or(0);
  if (items_.empty() && sizes_.size() < rank) sizes_.resize(rank);
  if (!is_array_) refuse("lists of different lengths");
  if (sizes_.size() != rank) refuse(sizes_.empty() ? describe_json_value(*items_[0]) : "a list");
  values_.clear();
  for (const JsonValue* item : items_) {
    if (!append(*item)) refuse(describe_json_value(*item));
  }
  return {field.dtype.value(), type_ == Type::text ? proto::Shape{std::ssize(values_)} : proto::Shape(sizes_),
          reinterpret_cast<const std::byte*>(values_.data())};
}

bool JsonField::append(const JsonValue& item) {
  if (type_ == Type::integer) return append_json_number(exact_json_integer(item), values_);
  if (type_ == Type::large_integer) return append_json_number(exact_json_unsigned(item), values_);
  if (type_ == Type::real) return append_json_number(exact_json_real(item), values_);
  if (const auto* truth = item.as<bool>(); truth != nullptr && type_ == Type::truth)
    return append_json_number(std::optional(*truth), values_);
  const auto* text = item.as<std::string_view>();
  if (text == nullptr || type_ != Type::text) return false;
  if (!proto::is_utf8(*text)) throw BadSample(concat("its \"", subject_, "\" is not UTF-8"));
  if (sizes_.empty()) {
    values_ = *text;
  } else {
    proto::append_to_bytes_list(*text, values_);
  }
  return true;
}

}  // namespace stoker::daemon

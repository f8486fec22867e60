#include "daemon/sources/subsets/condition.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "daemon/sources/rows.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::DType;
using proto::FieldKind;

static_assert(std::numeric_limits<long double>::digits >= 64);

/// These are in the order of Condition::Operator.
constexpr std::array<std::string_view, 8> kOperatorNames{"==", "!=", "<", "<=", ">", ">=", "in", "not in"};

std::string brief(const proto::Document& value) { return value.dump().substr(0, 80); }

bool is_one_number(const proto::FieldType& type) {
  return type.fixed() && type.shape.elements() == 1 && type.dtype != DType::float16 &&
         type.dtype != DType::bfloat16;
}

std::optional<long double> exact_number(const proto::Document& value) {
  if (const auto truth = value.boolean()) return *truth ? 1 : 0;
  if (const auto integer = value.integer()) return *integer;
  return value.number();
}

}  // namespace

Condition::Condition(const proto::Document& entry, const Source& source) {
  const std::vector<proto::Document> parts = entry.list().value_or(std::vector<proto::Document>());
  if (parts.size() != 3 || !parts[0].text()) {
    throw BadSpec(
        concat(R"(filter: where must be a list of (field, operator, value), such as [("label", "==", 3)])",
               ", but it holds ", brief(entry)));
  }
  field_ = find_field(source.info(), parts[0].text().value(), "filter");
  const auto& [name, type] = source.info().fields[field_];
  is_text_ = type.kind == FieldKind::text || type.kind == FieldKind::bytes;
  if (!is_text_ && !is_one_number(type)) {
    throw BadSpec(concat("filter: \"", name, "\" is ", to_string(type),
                         ", but a condition needs one text, integer, float32 or float64 for each sample"));
  }
  const auto* const found = std::ranges::find(kOperatorNames, parts[1].text().value_or(""));
  if (found == kOperatorNames.end()) {
    throw BadSpec(concat("filter: the operator for \"", name, "\" must be ",
                         proto::alternatives(kOperatorNames), ", not ", brief(parts[1])));
  }
  operator_ = static_cast<Operator>(found - kOperatorNames.begin());
  const auto list = parts[2].list();
  if (list.has_value() != (operator_ >= Operator::in)) {
    throw BadSpec(concat("filter: \"", name, "\" ", *found, " needs ",
                         list ? "one value" : "a list of values", ", not ", brief(parts[2])));
  }
  for (const proto::Document& value : list.value_or(std::vector{parts[2]})) add_value(value, source);
  std::ranges::sort(numbers_);
  std::ranges::sort(texts_);
}

void Condition::add_value(const proto::Document& value, const Source& source) {
  const SourceInfo& info = source.info();
  const auto& [name, type] = info.fields[field_];
  const std::optional<std::string> text = value.text();
  const std::optional<long double> number = exact_number(value);
  if (is_text_ && text) {
    texts_.push_back(*text);
  } else if (text && name == "label" && !info.classes.empty()) {
    const std::optional<std::int64_t> label = source.label_of(*text);
    if (!label) throw BadSpec(concat("filter: ", info.origin, " has no class \"", *text, "\""));
    numbers_.push_back(static_cast<long double>(*label));
  } else if (is_text_ || !number) {
    throw BadSpec(concat("filter: \"", name, "\" is ", to_string(type), ", so it cannot be compared with ",
                         brief(value), ": give ", is_text_ ? "text" : "a number"));
  } else if (std::isnan(*number)) {
    throw BadSpec(concat("filter: nothing equals NaN, so \"", name, "\" cannot be compared with it. ",
                         "To leave out samples that hold NaN, ask for \">=\" minus infinity"));
  } else {
    // As in NumPy, a float32 that was stored as 0.1 equals 0.1.
    numbers_.push_back(type.dtype == DType::float32 ? static_cast<float>(*number) : *number);
  }
}

template <class Value, class Given>
bool Condition::compare(const Value& value, const std::vector<Given>& given) const {
  if (operator_ == Operator::less) return value < given[0];
  if (operator_ == Operator::at_most) return value <= given[0];
  if (operator_ == Operator::greater) return value > given[0];
  if (operator_ == Operator::at_least) return value >= given[0];
  const auto next = std::lower_bound(given.begin(), given.end(), value);
  const bool listed = next != given.end() && *next == value;
  return listed == (operator_ == Operator::equal || operator_ == Operator::in);
}

bool Condition::holds(const common::TensorView& value) const {
  if (is_text_)
    return compare(std::string_view(reinterpret_cast<const char*>(value.data), value.bytes().size()), texts_);
  long double number = 0;
  convert_numbers(value.dtype, value.data, std::span(&number, 1));
  return compare(number, numbers_);
}

}  // namespace stoker::daemon

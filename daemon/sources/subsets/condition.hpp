#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "daemon/sources/source.hpp"

namespace stoker::daemon {

/// One entry of a filter's `where`, which compares a field of one number or one text with given values.
class Condition {
 public:
  /// Reads a list of a field's name, an operator and a value. Throws BadSpec if it does not suit the source.
  Condition(const proto::Document& entry, const Source& source);

  /// Returns the position of the field among the source's.
  [[nodiscard]] std::size_t field() const { return field_; }
  [[nodiscard]] bool holds(const common::TensorView& value) const;

 private:
  enum class Operator : std::uint8_t { equal, not_equal, less, at_most, greater, at_least, in, not_in };

  void add_value(const proto::Document& value, const Source& source);
  template <class Value, class Given>
  [[nodiscard]] bool compare(const Value& value, const std::vector<Given>& given) const;

  std::size_t field_ = 0;
  Operator operator_ = Operator::equal;
  bool is_text_ = false;
  /// The values are sorted. A long double holds every integer of 64 bits and every double exactly.
  std::vector<long double> numbers_;
  std::vector<std::string> texts_;
};

}  // namespace stoker::daemon

#pragma once

// The option `missing` of shards and tables, which says what becomes of a sample that lacks a field.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/subsets/subset.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// The value that a field has in the samples that lack it.
class DefaultValue {
 public:
  /// One number fills a field of any fixed shape. Throws BadSpec if the field cannot hold the value.
  DefaultValue(const proto::Field& field, const proto::Document& value);

  [[nodiscard]] common::TensorView view() const { return {dtype_, shape_, bytes_.data()}; }

 private:
  /// Each of these returns false if the value does not suit the type.
  bool store_strings(const proto::FieldType& type, const proto::Document& value);
  bool store_numbers(const proto::FieldType& type, const proto::Document& value);
  bool append_number(const proto::Document& value);
  void append(const void* data, std::size_t size);

  proto::DType dtype_;
  proto::Shape shape_;
  std::vector<std::byte> bytes_;
};

class MissingOption {
 public:
  /// Throws BadSpec.
  explicit MissingOption(const proto::Arguments& arguments);

  /// Returns whether the option is "error" or "drop", so that no sample may lack any field.
  [[nodiscard]] bool requires_all() const { return given_.text().has_value(); }
  [[nodiscard]] bool drops() const { return given_.text() == "drop"; }
  /// Returns the field's default as it was given. It is null if the field has none.
  [[nodiscard]] proto::Document operator[](std::string_view field) const { return given_[field]; }
  /// Returns the field's default, if it has one. Throws BadSpec.
  [[nodiscard]] std::optional<DefaultValue> default_for(const proto::Field& field) const;
  /// Throws BadSpec if a default is for a field that the source does not have.
  void check_names(const SourceInfo& info) const;

 private:
  proto::Document given_;
};

/// Returns the source with only the samples in `complete`, whose ids must rise. Throws BadSpec if there are
/// none.
std::unique_ptr<Source> drop_incomplete(std::unique_ptr<Source> source, SampleIds complete);

/// Does the same for the samples that `is_complete` accepts.
std::unique_ptr<Source> drop_incomplete(std::unique_ptr<Source> source,
                                        const std::function<bool(std::uint64_t id)>& is_complete,
                                        Reporter& reporter);

/// The advice that ends a message about samples that lack a field.
inline constexpr std::string_view kMissingRemedy = "set missing to \"drop\", or to a mapping of defaults";

}  // namespace stoker::daemon

#pragma once

// Fields that are taken from a JSON document, such as "json:similarity" of a WebDataset.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/tensor.hpp"
#include "daemon/sources/shards/json_document.hpp"

namespace stoker::daemon {

/// Reads one value from each of many documents: a number, a truth value, a text, or a list of numbers. A null
/// counts as missing.
class JsonField {
 public:
  /// The types that the option `dtypes` can name.
  static constexpr std::array<std::string_view, 4> kTypeNames{"int64", "float64", "str", "bool"};
  enum class Type : std::uint8_t { integer, real, text, truth };

  /// `key` is as for JsonDocument::find(). `subject` names the value in messages.
  JsonField(std::string key, std::string subject, std::optional<Type> declared)
      : key_(std::move(key)), subject_(std::move(subject)), type_(declared), is_declared_(declared) {}

  [[nodiscard]] bool occurs_in(const JsonDocument& document) const;
  /// Takes a document's value into account for the type. Returns whether that has a value.
  bool learn_from(const JsonDocument& document);
  /// Returns the type, or nothing if it was not declared and no value has shown it.
  [[nodiscard]] std::optional<proto::FieldType> type() const;

  /// Returns the value, which stays valid until the next call. Throws BadSample if it is missing, or if the
  /// type cannot hold it exactly.
  common::TensorView read(const JsonDocument& document);

 private:
  std::string key_;
  std::string subject_;
  std::optional<Type> type_;
  bool is_declared_;
  std::optional<bool> is_list_;
  std::vector<char> values_;
};

}  // namespace stoker::daemon

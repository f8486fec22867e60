#pragma once

// Fields that are taken from JSON documents, such as "json:similarity" of a WebDataset.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/tensor.hpp"
#include "daemon/sources/json/json_document.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// Reads one value from each of many documents: a number, a truth value, a text, a list of texts, or lists of
/// numbers that make an array. A value that is null or holds a null counts as missing.
class JsonField {
 public:
  enum class Type : std::uint8_t { integer, real, text, truth, large_integer };

  /// Returns the type that the option `dtypes` gives a field, if it does. Throws BadSpec.
  static std::optional<Type> declared_type(const proto::Arguments& arguments, const std::string& field);

  /// `key` is a member's name, or else several names with dots between them. Where it meets a list, it goes
  /// on into each item. `subject` names the value in messages.
  JsonField(std::string key, std::string subject, std::optional<Type> declared)
      : key_(std::move(key)), subject_(std::move(subject)), type_(declared), is_declared_(declared) {}

  bool occurs_in(const JsonDocument& document);
  /// Takes a document's value into account for the type. Returns whether that has a value.
  bool learn_from(const JsonDocument& document);
  /// Takes into account that some value has this type.
  void learn_type(Type seen);
  /// Returns the type, or nothing if it was not declared and no value has shown it.
  [[nodiscard]] std::optional<proto::FieldType> type() const;

  /// Returns the value, which stays valid until the next call. Throws BadSample if it is missing, or if the
  /// type cannot hold it exactly.
  common::TensorView read(const JsonDocument& document);

 private:
  /// Adds what lies at `key` below a value, which `depth` lists enclose. Returns false if that is missing.
  bool gather(const JsonValue& value, std::string_view key, std::size_t depth);
  bool append(const JsonValue& item);

  std::string key_;
  std::string subject_;
  std::optional<Type> type_;
  bool is_declared_;
  std::optional<std::size_t> rank_;  ///< How many lists enclose each item.
  bool has_seen_item_ = false;

  /// These three describe the last document's value.
  std::vector<const JsonValue*> items_;
  std::vector<std::int64_t> sizes_;  ///< The size of the first list at each depth.
  bool is_array_ = true;             ///< Whether all the lists at one depth have one size.
  std::string values_;
};

}  // namespace stoker::daemon

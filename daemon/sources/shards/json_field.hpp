#pragma once

// Fields that are taken from a JSON document, such as "json:similarity" of a WebDataset.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/tensor.hpp"

namespace stoker::daemon {

/// One parsed JSON document. Its memory is used again by the next.
class JsonDocument {
 public:
  JsonDocument();
  ~JsonDocument();

  /// Throws BadSample, whose message starts with `subject`.
  void parse(std::string_view bytes, const std::string& subject);

 private:
  friend class JsonField;
  struct Parsed;
  std::unique_ptr<Parsed> parsed_;
};

/// Reads one value from each of many documents: a number, a truth value, a text, or a list of numbers. A null
/// counts as missing.
class JsonField {
 public:
  /// The types that the option `dtypes` can name.
  static constexpr std::array<std::string_view, 4> kTypeNames{"int64", "float64", "str", "bool"};
  enum class Type : std::uint8_t { integer, real, text, truth };

  /// `key` is a member's name, or else several names with dots between them. `subject` names the value in
  /// messages.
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

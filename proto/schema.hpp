#pragma once

// The declarations of ops and sources: what each is called, and which options it takes.

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "proto/document.hpp"

namespace stoker::proto {

enum class ParameterType : std::uint8_t {
  flag,
  integer,
  integers,  ///< A list of whole numbers, or one by itself.
  number,
  numbers,  ///< A list of finite numbers, or one by itself.
  text,
  choice,
  path,
  path_or_address,
  paths,               ///< A list of paths, or one by itself.
  paths_or_addresses,  ///< The same, where any may be an http(s)://, s3:// or hf:// address.
  structure,           ///< A value with a form of its own, which the op or source checks.
  function,            ///< A Python function, which only a Python worker can receive.
};

template <class Number>
struct Bounds {
  Number min;
  Number max;
};

/// One option of an op or a source. It is required, unless it is optional() or has a value by_default().
/// Its strings must be literals.
struct Parameter {
  using Value = std::variant<bool, std::int64_t, double, std::string_view, std::vector<double>>;

  std::string_view name;
  ParameterType type;
  bool required = true;
  std::optional<Value> default_value{};
  /// Whether only Stoker's own code sets it, so that no client offers it.
  bool is_internal = false;
  /// An integer has no bounds here if they depend on other options. The op or source then checks it.
  std::optional<Bounds<std::int64_t>> integer_bounds{};
  /// A number without bounds may also be infinite or NaN.
  std::optional<Bounds<double>> number_bounds{};
  std::vector<std::string_view> choices{};

  static Parameter flag(std::string_view name) { return {name, ParameterType::flag}; }
  static Parameter integer(std::string_view name) { return {name, ParameterType::integer}; }
  static Parameter integer(std::string_view name, std::int64_t min, std::int64_t max);
  static Parameter integers(std::string_view name, std::int64_t min, std::int64_t max);
  static Parameter number(std::string_view name) { return {name, ParameterType::number}; }
  static Parameter number(std::string_view name, double min, double max);
  static Parameter numbers(std::string_view name) { return {name, ParameterType::numbers}; }
  static Parameter text(std::string_view name) { return {name, ParameterType::text}; }
  static Parameter choice(std::string_view name, std::vector<std::string_view> choices);
  static Parameter path(std::string_view name) { return {name, ParameterType::path}; }
  static Parameter path_or_address(std::string_view name) { return {name, ParameterType::path_or_address}; }
  static Parameter paths(std::string_view name) { return {name, ParameterType::paths}; }
  static Parameter paths_or_addresses(std::string_view name) {
    return {name, ParameterType::paths_or_addresses};
  }
  static Parameter structure(std::string_view name) { return {name, ParameterType::structure}; }
  static Parameter function(std::string_view name) { return {name, ParameterType::function}; }

  /// Each of these returns a copy with one property changed.
  [[nodiscard]] Parameter optional() const;
  [[nodiscard]] Parameter by_default(Value value) const;
  [[nodiscard]] Parameter internal() const;
};

/// What a user needs to know to call an op or a source.
struct Schema {
  std::string_view name;
  std::string_view help;  ///< One line.
  /// In the order of the clients' arguments.
  std::vector<Parameter> parameters{};

  /// Returns the object `options` with the default of each option that is left out or null.
  [[nodiscard]] Document with_defaults(const Document& options) const;
};

/// Returns the schema as `stokerd --definitions` prints it.
Document to_document(const Schema& schema);

}  // namespace stoker::proto

#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/document.hpp"

namespace stoker::proto {

/// With HOME in place of a leading "~/".
std::string expand_home(std::string path);

/// Reads the options of a spec, a source or an op. An option that is null counts as left out, and one
/// that is left out with no fallback is an error. Every error is a BadSpec that names the owner, the
/// option, and what would be right.
class Arguments {
 public:
  /// `owner` is what the user calls the thing: "resize". `tag` is the member that chose it: "op".
  Arguments(Document options, std::string owner, std::string tag = {});

  /// Refuses any other option. Call it first, so that a misspelt option is not reported as a missing one.
  void allow(std::initializer_list<std::string_view> names) const;

  [[nodiscard]] bool has(std::string_view name) const { return !options_[name].is_null(); }
  Document operator[](std::string_view name) const { return options_[name]; }

  [[nodiscard]] bool flag(std::string_view name, bool fallback) const;
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t min, std::int64_t max,
                                     std::optional<std::int64_t> fallback = {}) const;
  [[nodiscard]] double number(std::string_view name, double min, double max,
                              std::optional<double> fallback = {}) const;
  /// A list, or one value as a list of one.
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view name, std::int64_t min,
                                                   std::int64_t max) const;
  /// A list of finite numbers, or one as a list of one.
  [[nodiscard]] std::vector<double> numbers(std::string_view name) const;
  [[nodiscard]] std::string text(std::string_view name) const;
  /// With a leading "~/" expanded. An address is refused.
  [[nodiscard]] std::string path(std::string_view name) const;
  /// One such path, or a list of at least one.
  [[nodiscard]] std::vector<std::string> paths(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> paths_or_addresses(std::string_view name) const;
  /// The index of the option's value among `choices`.
  [[nodiscard]] std::size_t choice(std::string_view name, std::span<const std::string_view> choices,
                                   std::optional<std::size_t> fallback = {}) const;

  /// Throws "resize: size must be <expected>, not <its value>".
  [[noreturn]] void refuse(std::string_view name, std::string_view expected) const;

 private:
  [[nodiscard]] std::vector<Document> one_or_many(std::string_view name) const;
  [[nodiscard]] std::string path_in(const Document& given, std::string_view name,
                                    std::string_view expected) const;
  void refuse_address(const std::string& path) const;

  Document options_;
  std::string owner_;
  std::string tag_;
};

}  // namespace stoker::proto

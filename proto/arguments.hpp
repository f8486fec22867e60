#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/document.hpp"
#include "proto/schema.hpp"

namespace stoker::proto {

/// Returns the path with HOME in place of a leading "~/".
std::string expand_home(std::string path);

/// Reads the options of a spec, a source or an op. An option that is null counts as left out, and one
/// that is left out with no fallback is an error. Every error is a BadSpec that names the owner, the
/// option, and what would be right.
class Arguments {
 public:
  /// `owner` is what errors call the thing that has the options, such as "spec".
  Arguments(Document options, std::string owner);
  /// Checks the options of an op or a source against its schema, which must outlive this object, and fills
  /// in the defaults. `tag` is the member that holds the schema's name: "op" or "kind".
  Arguments(const Document& options, const Schema& schema, std::string_view tag);

  /// Refuses any other option. Call it first, so that a misspelt option is not reported as a missing one.
  /// The options in `unlisted` are private: they are allowed, but the error does not offer them.
  void allow(std::initializer_list<std::string_view> names,
             std::initializer_list<std::string_view> unlisted = {}) const;

  [[nodiscard]] bool has(std::string_view name) const { return !options_[name].is_null(); }
  Document operator[](std::string_view name) const { return options_[name]; }

  /// These five take their bounds or choices from the schema.
  [[nodiscard]] bool flag(std::string_view name) const;
  [[nodiscard]] std::int64_t integer(std::string_view name) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view name) const;
  [[nodiscard]] double number(std::string_view name) const;
  [[nodiscard]] std::size_t choice(std::string_view name) const;

  [[nodiscard]] bool flag(std::string_view name, bool fallback) const;
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t min, std::int64_t max,
                                     std::optional<std::int64_t> fallback = {}) const;
  [[nodiscard]] double number(std::string_view name, double min, double max,
                              std::optional<double> fallback = {}) const;
  /// Reads a list of whole numbers. One number by itself counts as a list of one.
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view name, std::int64_t min,
                                                   std::int64_t max) const;
  /// Reads a list of finite numbers. One number by itself counts as a list of one.
  [[nodiscard]] std::vector<double> numbers(std::string_view name) const;
  /// Reads a size, which is text such as "1GiB" or a number of bytes. Returns nothing for any other value.
  [[nodiscard]] std::optional<std::uint64_t> try_bytes(std::string_view name) const;
  /// Reads the size of a buffer, such as "1GiB".
  [[nodiscard]] std::uint64_t bytes(std::string_view name) const;
  [[nodiscard]] std::string text(std::string_view name) const;
  /// Reads a path, and expands a leading "~/". It refuses an address, such as "s3://bucket/key".
  [[nodiscard]] std::string path(std::string_view name) const;
  [[nodiscard]] std::string path_or_address(std::string_view name) const;
  /// Reads one such path, or a list of at least one.
  [[nodiscard]] std::vector<std::string> paths(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> paths_or_addresses(std::string_view name) const;
  /// Returns the index of the option's value among `choices`.
  [[nodiscard]] std::size_t choice(std::string_view name, std::span<const std::string_view> choices,
                                   std::optional<std::size_t> fallback = {}) const;

  /// Throws "resize: size must be <expected>, not <its value>".
  [[noreturn]] void refuse(std::string_view name, std::string_view expected) const;

 private:
  void refuse_unknown(std::span<const std::string_view> known,
                      std::span<const std::string_view> unlisted) const;
  void check(const Parameter& parameter) const;
  /// Throws std::logic_error unless the schema declares the option with this type.
  [[nodiscard]] const Parameter& declared(std::string_view name, ParameterType type) const;
  [[nodiscard]] std::vector<Document> one_or_many(std::string_view name) const;
  [[nodiscard]] std::string path_in(const Document& given, std::string_view name,
                                    std::string_view expected) const;
  void refuse_address(const std::string& path) const;

  Document options_;
  std::string owner_;
  const Schema* schema_ = nullptr;
};

}  // namespace stoker::proto

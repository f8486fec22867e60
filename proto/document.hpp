#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace stoker::proto {

/// An immutable JSON value that is cheap to copy, and spares its users the JSON library's header.
/// Its strings are bytes: a file's name need not be UTF-8.
class Document {
 public:
  /// Makes a null value.
  Document();
  explicit Document(nlohmann::json value);

  /// Parses the bytes of a JSON file, which may have comments and any byte-order mark.
  /// Throws BadSpec, with the line and column.
  static Document parse(std::string_view text);
  /// Parses MessagePack. Throws BadMessage.
  static Document unpack(std::string_view bytes);

  /// Returns the value as MessagePack.
  [[nodiscard]] std::string pack() const;
  /// Returns the value as JSON text, with every string made printable.
  [[nodiscard]] std::string dump(int indent = -1) const;
  [[nodiscard]] const nlohmann::json& json() const { return *value_; }

  [[nodiscard]] bool is_null() const;
  /// Each of these accessors returns nothing if the value has another type.
  [[nodiscard]] std::optional<bool> boolean() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> number() const;
  [[nodiscard]] std::optional<std::string> text() const;
  [[nodiscard]] std::optional<std::vector<Document>> list() const;
  /// Returns the members of an object, sorted by name.
  [[nodiscard]] std::optional<std::vector<std::pair<std::string, Document>>> members() const;
  /// Returns the member of that name, or a null value if there is none.
  Document operator[](std::string_view name) const;

 private:
  [[nodiscard]] Document part(const nlohmann::json& inner) const;

  std::shared_ptr<const nlohmann::json> value_;
};

}  // namespace stoker::proto

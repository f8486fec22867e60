#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace stoker::daemon {

/// A parsed document is an array of these, in which an object or a list is followed by all that is inside it.
/// RapidJSON's own tree is not used, because its last release does not compile with current compilers.
struct JsonValue {
  struct Object {};
  struct List {};

  std::string_view name;  ///< It is set for a member of an object.
  /// An integer is unsigned only if it is too large for int64.
  std::variant<std::nullptr_t, bool, std::int64_t, std::uint64_t, double, std::string_view, Object, List>
      content;
  std::size_t descendants = 0;

  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&content);
  }
  [[nodiscard]] std::span<const JsonValue> inside() const { return {this + 1, descendants}; }
};

/// One parsed JSON document. Its memory is used again by the next.
class JsonDocument {
 public:
  /// Throws BadSample, whose message starts with `subject`.
  void parse(std::string_view bytes, const std::string& subject);
  /// Returns null if there is no such value, or if it is JSON's null. `key` is a member's name, or else
  /// several names with dots between them. It may be called only after parse() has succeeded.
  [[nodiscard]] const JsonValue* find(std::string_view key) const;

 private:
  std::string text_;
  std::vector<JsonValue> values_;  ///< They point into the text.
};

}  // namespace stoker::daemon

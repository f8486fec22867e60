#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "common/errors.hpp"

namespace stoker::daemon {

/// A sample is not the JSON that it should be.
class JsonError : public common::BadSample {
 public:
  using BadSample::BadSample;
};

/// A parsed document is an array of these, in which an object or a list is followed by all that is inside it.
struct JsonValue {
  struct Object {};
  struct List {};

  /// Goes through the members of an object, or the items of a list.
  struct Children {
    [[nodiscard]] Children begin() const { return *this; }
    [[nodiscard]] const JsonValue* end() const { return last; }
    const JsonValue& operator*() const { return *next; }
    void operator++() { next += 1 + next->descendants; }
    bool operator==(const JsonValue* other) const { return next == other; }

    const JsonValue* next;
    const JsonValue* last;
  };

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
  [[nodiscard]] Children children() const { return {this + 1, this + 1 + descendants}; }
};

/// One parsed JSON document. Its memory is used again by the next.
class JsonDocument {
 public:
  JsonDocument();
  ~JsonDocument();

  /// Throws JsonError, whose message starts with `subject`.
  void parse(std::string_view bytes, const std::string& subject);
  /// Does the same, and also throws unless the document is an object.
  void parse_object(std::string_view bytes, const std::string& subject);
  /// It may be called only after parsing has succeeded.
  [[nodiscard]] const JsonValue& root() const { return values_.front(); }

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
  std::string text_;
  std::vector<JsonValue> values_;  ///< They point into the parser or into the text.
};

}  // namespace stoker::daemon

#include "daemon/sources/shards/json_document.hpp"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <utility>

#include "common/errors.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;

/// Receives the events of RapidJSON's parser, which chooses these methods' names.
// NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)
class JsonValueCollector : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonValueCollector> {
 public:
  explicit JsonValueCollector(std::vector<JsonValue>& values) : values_(values) {}

  bool Null() { return add(nullptr); }
  bool Bool(bool value) { return add(value); }
  bool Int(int value) { return Int64(value); }
  bool Uint(unsigned value) { return Int64(value); }
  bool Int64(std::int64_t value) { return add(value); }
  bool Uint64(std::uint64_t value) {
    return value > INT64_MAX ? add(value) : Int64(static_cast<std::int64_t>(value));
  }
  bool Double(double value) { return add(value); }
  bool String(const char* text, unsigned size, bool /*copy*/) { return add(std::string_view(text, size)); }
  bool Key(const char* text, unsigned size, bool /*copy*/) {
    name_ = {text, size};
    return true;
  }
  bool StartObject() { return open(JsonValue::Object()); }
  bool StartArray() { return open(JsonValue::List()); }
  bool EndObject(unsigned /*members*/) { return close(); }
  bool EndArray(unsigned /*items*/) { return close(); }

 private:
  bool add(auto content) {
    values_.push_back({std::exchange(name_, {}), content});
    return true;
  }
  bool open(auto content) {
    open_.push_back(values_.size());
    return add(content);
  }
  bool close() {
    values_[open_.back()].descendants = values_.size() - open_.back() - 1;
    open_.pop_back();
    return true;
  }

  std::vector<JsonValue>& values_;
  std::vector<std::size_t> open_;  ///< The positions of the objects and lists that have not ended yet.
  std::string_view name_;
};
// NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

/// As in Python, the last member of a name counts.
const JsonValue* find_json_value(const JsonValue& object, std::string_view key) {
  if (object.as<JsonValue::Object>() == nullptr) return nullptr;
  const JsonValue* whole = nullptr;
  const JsonValue* nested = nullptr;
  for (auto rest = object.inside(); !rest.empty(); rest = rest.subspan(1 + rest.front().descendants)) {
    const JsonValue& member = rest.front();
    if (key == member.name) whole = &member;
    if (key.size() > member.name.size() && key.starts_with(member.name) && key[member.name.size()] == '.')
      nested = find_json_value(member, key.substr(member.name.size() + 1));
  }
  return whole == nullptr ? nested : whole->as<std::nullptr_t>() != nullptr ? nullptr : whole;
}

}  // namespace

void JsonDocument::parse(std::string_view bytes, const std::string& subject) {
  values_.clear();
  try {
    text_ = proto::decode_text(bytes, subject);
  } catch (const proto::BadSpec& error) {
    throw BadSample(error.what());
  }
  // Python writes NaN and Infinity. The iterative parser cannot overflow the stack.
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNanAndInfFlag |
                              rapidjson::kParseFullPrecisionFlag | rapidjson::kParseIterativeFlag;
  JsonValueCollector collector(values_);
  rapidjson::InsituStringStream stream(text_.data());
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, collector);
  if (!result.IsError()) return;
  throw BadSample(concat(subject, " is not JSON at its byte ", result.Offset(), ": ",
                         rapidjson::GetParseError_En(result.Code())));
}

const JsonValue* JsonDocument::find(std::string_view key) const {
  return find_json_value(values_.front(), key);
}

}  // namespace stoker::daemon

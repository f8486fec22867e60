#include "daemon/sources/json/json_document.hpp"

#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <simdjson.h>

#include <charconv>
#include <utility>

#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

/// Receives the events of RapidJSON's parser, which chooses these methods' names.
// NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)
class JsonValueCollector : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonValueCollector> {
 public:
  explicit JsonValueCollector(std::vector<JsonValue>& values) : values_(values) {}

  bool Null() { return add(nullptr); }
  bool Bool(bool value) { return add(value); }
  /// RapidJSON's own exact conversion has undefined behaviour for some numbers, such as 0e-30.
  bool RawNumber(const char* text, unsigned size, bool /*copy*/) {
    const auto parse = [&](auto& number) {
      const auto [end, error] = std::from_chars(text, text + size, number);
      return error == std::errc() && end == text + size;
    };
    if (std::int64_t integer = 0; parse(integer)) return add(integer);
    if (std::uint64_t large = 0; parse(large)) return add(large);
    double real = 0;
    return parse(real) && add(real);
  }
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

void collect_json_values(simdjson::dom::element element, std::string_view name,
                         std::vector<JsonValue>& values) {
  using Type = simdjson::dom::element_type;
  const std::size_t own = values.size();
  values.push_back({name, nullptr});
  const Type type = element.type();
  if (type == Type::OBJECT) {
    values[own].content = JsonValue::Object();
    for (const auto [key, member] : simdjson::dom::object(element)) collect_json_values(member, key, values);
  } else if (type == Type::ARRAY) {
    values[own].content = JsonValue::List();
    for (const simdjson::dom::element item : simdjson::dom::array(element))
      collect_json_values(item, {}, values);
  }
  if (type == Type::STRING) values[own].content = element.get_string().value();
  if (type == Type::INT64) values[own].content = element.get_int64().value();
  if (type == Type::UINT64) values[own].content = element.get_uint64().value();
  if (type == Type::DOUBLE) values[own].content = element.get_double().value();
  if (type == Type::BOOL) values[own].content = element.get_bool().value();
  values[own].descendants = values.size() - own - 1;
}

}  // namespace

struct JsonDocument::Parser : simdjson::dom::parser {};

JsonDocument::JsonDocument() : parser_(std::make_unique<Parser>()) {}
JsonDocument::~JsonDocument() = default;

void JsonDocument::parse(std::string_view bytes, const std::string& subject) {
  values_.clear();
  if (simdjson::dom::element root; parser_->parse(bytes.data(), bytes.size()).get(root) == simdjson::SUCCESS)
    return collect_json_values(root, {}, values_);
  // simdjson takes only strict JSON in UTF-8, and does not say where a fault is. RapidJSON reads what it
  // refuses.
  try {
    text_ = proto::decode_text(bytes, subject);
  } catch (const proto::BadSpec& error) {
    throw JsonError(error.what());
  }
  // Python writes NaN and Infinity. The iterative parser cannot overflow the stack.
  constexpr unsigned kFlags = rapidjson::kParseInsituFlag | rapidjson::kParseNanAndInfFlag |
                              rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseIterativeFlag;
  JsonValueCollector collector(values_);
  rapidjson::InsituStringStream stream(text_.data());
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, collector);
  // The parser takes a zero byte for the end.
  if (!result.IsError() && stream.Tell() < text_.size())
    throw JsonError(
        concat(subject, " is not JSON at its byte ", stream.Tell(), ": a zero byte follows the value"));
  if (!result.IsError()) return;
  throw JsonError(concat(subject, " is not JSON at its byte ", result.Offset(), ": ",
                         rapidjson::GetParseError_En(result.Code())));
}

void JsonDocument::parse_object(std::string_view bytes, const std::string& subject) {
  parse(bytes, subject);
  if (root().as<JsonValue::Object>() == nullptr) throw JsonError(subject + " is not a JSON object");
}

}  // namespace stoker::daemon

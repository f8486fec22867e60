#include "proto/document.hpp"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>

#include "proto/address.hpp"
#include "proto/encoding.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::proto {
namespace {

using Json = nlohmann::json;

constexpr int kMaxDepth = 32;
constexpr int kMaxValues = 16'000'000;

/// Stops a parse that nests too deeply or has too many values, before the library's recursion can exhaust
/// the stack, or its tree the memory.
class ParseGuard final : public nlohmann::json_sax<Json> {
 public:
  bool start_object(std::size_t /*size*/) override { return ++depth_ <= kMaxDepth && count(); }
  bool start_array(std::size_t /*size*/) override { return ++depth_ <= kMaxDepth && count(); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }
  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool key(string_t& /*name*/) override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& /*e*/) override {
    return false;
  }

 private:
  bool count() { return ++values_ <= kMaxValues; }

  int depth_ = 0;
  int values_ = 0;
};

void make_printable(Json& value) {
  if (value.is_string()) {
    value = printable(value.get_ref<const std::string&>());
  } else if (value.is_structured()) {
    for (Json& inner : value) make_printable(inner);
  }
}

}  // namespace

Document::Document() : Document(Json()) {}

Document::Document(Json value) : value_(std::make_shared<const Json>(std::move(value))) {}

Document Document::parse(std::string_view text) {
  std::vector<std::set<std::string>> names;
  const auto check = [&names](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth > kMaxDepth) throw BadSpec(concat("it nests deeper than ", kMaxDepth, " levels"));
    if (event == Json::parse_event_t::object_start) names.emplace_back();
    if (event == Json::parse_event_t::object_end) names.pop_back();
    if (event == Json::parse_event_t::key && !names.back().insert(parsed.get<std::string>()).second) {
      throw BadSpec(concat(parsed.dump(), " is given twice"));
    }
    return true;
  };
  try {
    return Document(Json::parse(decode_text(text, "it"), check, true, true));
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    // It quotes what it read last, which may be part of an address.
    const std::string why = json_without_secrets(what.substr(what.find("] ") + 2));
    throw BadSpec("it is not JSON: " + why);
  }
}

Document Document::unpack(std::string_view bytes) {
  ParseGuard limit;
  if (!Json::sax_parse(bytes, &limit, Json::input_format_t::msgpack)) {
    throw BadMessage(concat("a message is damaged, nests deeper than ", kMaxDepth, " levels, or has over ",
                            kMaxValues, " values"));
  }
  return Document(Json::from_msgpack(bytes));
}

std::string Document::pack() const {
  std::string bytes;
  Json::to_msgpack(*value_, bytes);
  return bytes;
}

std::string Document::dump(int indent) const {
  Json copy = *value_;
  make_printable(copy);
  return copy.dump(indent, ' ', false, Json::error_handler_t::replace);
}

bool Document::is_null() const { return value_->is_null(); }

std::optional<bool> Document::boolean() const {
  return value_->is_boolean() ? std::optional(value_->get<bool>()) : std::nullopt;
}

std::optional<std::int64_t> Document::integer() const {
  if (value_->is_number_float()) {
    const auto number = value_->get<double>();
    if (number != std::floor(number) || std::abs(number) > 0x1p53) return std::nullopt;
  } else if (value_->is_number_unsigned()) {
    if (value_->get<std::uint64_t>() > std::numeric_limits<std::int64_t>::max()) return std::nullopt;
  }
  return value_->is_number() ? std::optional(value_->get<std::int64_t>()) : std::nullopt;
}

std::optional<double> Document::number() const {
  return value_->is_number() ? std::optional(value_->get<double>()) : std::nullopt;
}

std::optional<std::string> Document::text() const {
  return value_->is_string() ? std::optional(value_->get<std::string>()) : std::nullopt;
}

std::optional<std::vector<Document>> Document::list() const {
  if (!value_->is_array()) return std::nullopt;
  std::vector<Document> items;
  for (const Json& item : *value_) items.push_back(part(item));
  return items;
}

std::optional<std::vector<std::pair<std::string, Document>>> Document::members() const {
  if (!value_->is_object()) return std::nullopt;
  std::vector<std::pair<std::string, Document>> items;
  for (const auto& item : value_->items()) items.emplace_back(item.key(), part(item.value()));
  return items;
}

Document Document::operator[](std::string_view name) const {
  const auto found = value_->find(name);
  return found == value_->end() ? Document() : part(*found);
}

Document Document::part(const Json& inner) const {
  Document result = *this;
  result.value_ = {value_, &inner};
  return result;
}

}  // namespace stoker::proto

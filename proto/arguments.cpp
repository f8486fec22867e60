#include "proto/arguments.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <stdexcept>
#include <tuple>

#include "proto/address.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::proto {
namespace {

std::string excerpt(const Document& value) {
  constexpr std::size_t kLongest = 80;
  const std::string text = json_without_secrets(value.dump());
  return text.size() <= kLongest ? text : text.substr(0, kLongest) + "...";
}

}  // namespace

std::string expand_home(std::string path) {
  const char* home = std::getenv("HOME");
  if (home != nullptr && (path == "~" || path.starts_with("~/"))) path.replace(0, 1, home);
  return path;
}

Arguments::Arguments(Document options, std::string owner)
    : options_(std::move(options)), owner_(std::move(owner)) {
  if (!options_.members()) throw BadSpec(concat(owner_, " must be a JSON object, not ", excerpt(options_)));
}

Arguments::Arguments(const Document& options, const Schema& schema, std::string_view tag)
    : Arguments(options, std::string(schema.name)) {
  schema_ = &schema;
  std::vector<std::string_view> offered;
  std::vector<std::string_view> unlisted{tag};
  for (const Parameter& parameter : schema.parameters)
    (parameter.is_internal ? unlisted : offered).push_back(parameter.name);
  refuse_unknown(offered, unlisted);
  options_ = schema.with_defaults(options);
  for (const Parameter& parameter : schema.parameters) {
    if (parameter.required || has(parameter.name)) check(parameter);
  }
}

void Arguments::allow(std::initializer_list<std::string_view> names,
                      std::initializer_list<std::string_view> unlisted) const {
  refuse_unknown(names, unlisted);
}

void Arguments::refuse_unknown(std::span<const std::string_view> known,
                               std::span<const std::string_view> unlisted) const {
  const auto members = options_.members();
  for (const auto& [name, value] : members.value()) {
    if (std::ranges::count(known, name) + std::ranges::count(unlisted, name) > 0) continue;
    throw BadSpec(concat(owner_, ": unknown option \"", name, "\"; it takes ",
                         known.empty() ? "no option" : alternatives(known)));
  }
}

void Arguments::check(const Parameter& parameter) const {
  const std::string_view name = parameter.name;
  // clang-format off
  switch (parameter.type) {
    case ParameterType::flag: std::ignore = flag(name); break;
    case ParameterType::integer: if (parameter.integer_bounds) std::ignore = integer(name); break;
    case ParameterType::integers: std::ignore = integers(name); break;
    case ParameterType::number: std::ignore = number(name); break;
    case ParameterType::numbers: std::ignore = numbers(name); break;
    case ParameterType::text: std::ignore = text(name); break;
    case ParameterType::choice: std::ignore = choice(name); break;
    case ParameterType::path: std::ignore = path(name); break;
    case ParameterType::path_or_address: std::ignore = path_or_address(name); break;
    case ParameterType::paths: std::ignore = paths(name); break;
    case ParameterType::paths_or_addresses: std::ignore = paths_or_addresses(name); break;
    case ParameterType::structure:
    case ParameterType::function: break;
  }
  // clang-format on
}

const Parameter& Arguments::declared(std::string_view name, ParameterType type) const {
  if (schema_ != nullptr) {
    const auto found = std::ranges::find(schema_->parameters, name, &Parameter::name);
    if (found != schema_->parameters.end() && found->type == type) return *found;
  }
  throw std::logic_error(
      concat(owner_, " does not declare the option ", name, " with the type that it reads"));
}

bool Arguments::flag(std::string_view name) const {
  const auto value = options_[declared(name, ParameterType::flag).name].boolean();
  if (!value) refuse(name, "true or false");
  return *value;
}

std::int64_t Arguments::integer(std::string_view name) const {
  const auto [min, max] = declared(name, ParameterType::integer).integer_bounds.value();
  return integer(name, min, max);
}

double Arguments::number(std::string_view name) const {
  if (const auto& bounds = declared(name, ParameterType::number).number_bounds)
    return number(name, bounds->min, bounds->max);
  const auto value = options_[name].number();
  if (!value) refuse(name, "a number");
  return *value;
}

std::size_t Arguments::choice(std::string_view name) const {
  return choice(name, declared(name, ParameterType::choice).choices);
}

bool Arguments::flag(std::string_view name, bool fallback) const {
  const auto value = has(name) ? options_[name].boolean() : fallback;
  if (!value) refuse(name, "true or false");
  return *value;
}

std::int64_t Arguments::integer(std::string_view name, std::int64_t min, std::int64_t max,
                                std::optional<std::int64_t> fallback) const {
  if (!has(name) && fallback) return *fallback;
  const auto value = options_[name].integer();
  if (!value || *value < min || *value > max) refuse(name, concat("a whole number from ", min, " to ", max));
  return *value;
}

double Arguments::number(std::string_view name, double min, double max,
                         std::optional<double> fallback) const {
  if (!has(name) && fallback) return *fallback;
  const auto value = options_[name].number();
  if (!value || std::isnan(*value) || *value < min || *value > max) {
    refuse(name, concat("a number from ", min, std::isinf(max) ? " up" : concat(" to ", max)));
  }
  return *value;
}

std::vector<std::int64_t> Arguments::integers(std::string_view name) const {
  const auto [min, max] = declared(name, ParameterType::integers).integer_bounds.value();
  return integers(name, min, max);
}

std::vector<std::int64_t> Arguments::integers(std::string_view name, std::int64_t min,
                                              std::int64_t max) const {
  std::vector<std::int64_t> values;
  for (const Document& item : one_or_many(name)) {
    const auto value = item.integer();
    if (!value || *value < min || *value > max) {
      refuse(name, concat("a whole number from ", min, " to ", max, ", or a list of them"));
    }
    values.push_back(*value);
  }
  return values;
}

std::vector<double> Arguments::numbers(std::string_view name) const {
  std::vector<double> values;
  for (const Document& item : one_or_many(name)) {
    const auto value = item.number();
    if (!value || !std::isfinite(*value)) refuse(name, "a finite number, or a list of them");
    values.push_back(*value);
  }
  return values;
}

std::optional<std::uint64_t> Arguments::try_bytes(std::string_view name) const {
  const Document given = options_[name];
  return parse_bytes(given.integer() ? std::to_string(*given.integer()) : given.text().value_or(""));
}

std::uint64_t Arguments::bytes(std::string_view name) const {
  const auto size = try_bytes(name);
  // A small number is far more likely to be meant as a count of samples.
  constexpr std::uint64_t kLeastNumber = std::uint64_t{1} << 20U;
  if (!size || (options_[name].integer() && *size < kLeastNumber))
    refuse(name, R"(a size such as "1GiB", or a number of bytes from 1048576 up)");
  return *size;
}

std::string Arguments::text(std::string_view name) const {
  auto value = options_[name].text();
  if (!value) refuse(name, "text");
  return *std::move(value);
}

std::string Arguments::path_in(const Document& given, std::string_view name,
                               std::string_view expected) const {
  std::string value = given.text().value_or("");
  if (value.empty() || value.find('\0') != std::string::npos) refuse(name, expected);
  return expand_home(std::move(value));
}

void Arguments::refuse_address(const std::string& path) const {
  if (!is_address(path)) return;
  throw BadSpec(concat(owner_, ": ", without_secrets(path),
                       " is an address, which only webdataset, tfrecord, ",
                       "recordio, jsonl, parquet and arrow read: download it, and name the copy"));
}

std::string Arguments::path(std::string_view name) const {
  std::string value = path_in(options_[name], name, "a path");
  refuse_address(value);
  return value;
}

std::string Arguments::path_or_address(std::string_view name) const {
  return path_in(options_[name], name, "a path or an address");
}

std::vector<std::string> Arguments::paths(std::string_view name) const {
  std::vector<std::string> values = paths_or_addresses(name);
  for (const std::string& value : values) refuse_address(value);
  return values;
}

std::vector<std::string> Arguments::paths_or_addresses(std::string_view name) const {
  constexpr std::string_view kExpected = "a path, or a list of at least one";
  std::vector<std::string> values;
  for (const Document& each : one_or_many(name)) values.push_back(path_in(each, name, kExpected));
  if (values.empty()) refuse(name, kExpected);
  return values;
}

std::size_t Arguments::choice(std::string_view name, std::span<const std::string_view> choices,
                              std::optional<std::size_t> fallback) const {
  if (!has(name) && fallback) return *fallback;
  const auto found = std::find(choices.begin(), choices.end(), options_[name].text().value_or(""));
  if (found == choices.end()) refuse(name, alternatives(choices));
  return static_cast<std::size_t>(found - choices.begin());
}

void Arguments::refuse(std::string_view name, std::string_view expected) const {
  if (!has(name)) throw BadSpec(concat(owner_, ": ", name, " is missing; it must be ", expected));
  throw BadSpec(concat(owner_, ": ", name, " must be ", expected, ", not ", excerpt(options_[name])));
}

std::vector<Document> Arguments::one_or_many(std::string_view name) const {
  return options_[name].list().value_or(std::vector{options_[name]});
}

}  // namespace stoker::proto

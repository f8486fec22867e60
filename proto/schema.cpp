#include "proto/schema.hpp"

#include <array>
#include <nlohmann/json.hpp>

namespace stoker::proto {
namespace {

/// In the order of ParameterType.
constexpr std::array<std::string_view, 13> kParameterTypeNames{"flag",
                                                               "integer",
                                                               "integers",
                                                               "number",
                                                               "numbers",
                                                               "text",
                                                               "choice",
                                                               "path",
                                                               "path_or_address",
                                                               "paths",
                                                               "paths_or_addresses",
                                                               "structure",
                                                               "function"};

nlohmann::json default_of(const Parameter& parameter) {
  if (!parameter.default_value) return nullptr;
  return std::visit([](const auto& value) { return nlohmann::json(value); }, *parameter.default_value);
}

nlohmann::json describe_parameter(const Parameter& parameter) {
  nlohmann::json entry{{"name", parameter.name},
                       {"type", kParameterTypeNames.at(static_cast<std::size_t>(parameter.type))},
                       {"required", parameter.required},
                       {"default", default_of(parameter)},
                       {"internal", parameter.is_internal}};
  const auto add_bounds = [&](const auto& bounds) {
    if (bounds) entry.update({{"min", bounds->min}, {"max", bounds->max}});
  };
  add_bounds(parameter.integer_bounds);
  add_bounds(parameter.number_bounds);
  if (!parameter.choices.empty()) entry["choices"] = parameter.choices;
  return entry;
}

}  // namespace

Parameter Parameter::integer(std::string_view name, std::int64_t min, std::int64_t max) {
  return {.name = name, .type = ParameterType::integer, .integer_bounds = {{min, max}}};
}

Parameter Parameter::integers(std::string_view name, std::int64_t min, std::int64_t max) {
  return {.name = name, .type = ParameterType::integers, .integer_bounds = {{min, max}}};
}

Parameter Parameter::number(std::string_view name, double min, double max) {
  return {.name = name, .type = ParameterType::number, .number_bounds = {{min, max}}};
}

Parameter Parameter::choice(std::string_view name, std::vector<std::string_view> choices) {
  return {.name = name, .type = ParameterType::choice, .choices = std::move(choices)};
}

Parameter Parameter::optional() const {
  Parameter changed = *this;
  changed.required = false;
  return changed;
}

Parameter Parameter::by_default(Value value) const {
  Parameter changed = optional();
  changed.default_value = std::move(value);
  return changed;
}

Parameter Parameter::internal() const {
  Parameter changed = *this;
  changed.is_internal = true;
  return changed;
}

Document Schema::with_defaults(const Document& options) const {
  nlohmann::json filled = options.json();
  for (const Parameter& parameter : parameters) {
    if (parameter.default_value && options[parameter.name].is_null())
      filled[parameter.name] = default_of(parameter);
  }
  return Document(std::move(filled));
}

Document to_document(const Schema& schema) {
  nlohmann::json parameters = nlohmann::json::array();
  for (const Parameter& parameter : schema.parameters) parameters.push_back(describe_parameter(parameter));
  return Document(nlohmann::json{{"name", schema.name}, {"help", schema.help}, {"parameters", parameters}});
}

}  // namespace stoker::proto

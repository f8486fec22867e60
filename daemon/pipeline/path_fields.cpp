#include "daemon/pipeline/path_fields.hpp"

#include <nlohmann/json.hpp>

#include "daemon/pipeline/field_requests.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/files/file_field.hpp"

namespace stoker::daemon {
namespace {

std::vector<std::string> fields_to_open(const std::vector<FieldRequest>& requests) {
  const auto opens_files = [](const FieldRequest& request) {
    return !request.ops.empty() && request.traits[0].opens_files;
  };
  std::vector<std::string> fields;
  for (const FieldRequest& request : requests) {
    const std::string& field = request.input;
    // A Python op that names the field gets the result of the field's own ops, if it has any.
    const bool has_own_ops = std::ranges::count(requests, field, &FieldRequest::name) > 0;
    const auto needs_bytes = [&](const FieldRequest& other) {
      return (other.input == field && !opens_files(other)) || (!has_own_ops && lists(other.reads, field));
    };
    if (std::ranges::none_of(requests, needs_bytes)) fields.push_back(field);
  }
  return fields;
}

/// Sets the option in each source that the value holds. Returns false if one of them has no paths to give.
bool ask_for_paths(nlohmann::json& source, const std::vector<std::string>& fields) {
  if (!source.is_object()) return false;
  if (source.contains("source")) return ask_for_paths(source["source"], fields);
  if (source.contains("sources"))
    return std::ranges::all_of(source["sources"],
                               [&](nlohmann::json& part) { return ask_for_paths(part, fields); });
  source[kPathFieldsOption] = fields;
  const std::vector<Parameter>& parameters = definition_of(proto::Document(source)).schema.parameters;
  return std::ranges::count(parameters, kPathFieldsOption, &Parameter::name) > 0;
}

}  // namespace

proto::Document with_path_fields(const proto::Document& source, std::span<const proto::FieldOps> ops) {
  const std::vector<std::string> fields = fields_to_open(read_requests(ops, {}));
  if (fields.empty()) return source;
  nlohmann::json changed = source.json();
  return ask_for_paths(changed, fields) ? proto::Document(std::move(changed)) : source;
}

}  // namespace stoker::daemon

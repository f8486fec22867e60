#include "daemon/sources/common_fields.hpp"

#include <algorithm>
#include <map>

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using proto::FieldKind;

/// Returns a type that can hold the samples of both fields.
proto::FieldType join(proto::FieldType a, const proto::Field& other, std::string_view subject) {
  const proto::FieldType& b = other.type;
  const auto dense = [](FieldKind kind) { return kind == FieldKind::tensor || kind == FieldKind::ragged; };
  if ((a.kind != b.kind && !(dense(a.kind) && dense(b.kind))) || a.dtype != b.dtype ||
      a.shape.rank() != b.shape.rank()) {
    throw BadSpec(concat(subject, ": \"", other.name, "\" is ", to_string(a), " in one source and ",
                         to_string(b), " in another"));
  }
  for (std::size_t axis = 0; axis < a.shape.rank(); ++axis) {
    if (a.shape[axis] == b.shape[axis]) continue;
    a.shape[axis] = a.kind == FieldKind::sparse ? std::max(a.shape[axis], b.shape[axis]) : proto::kVaries;
    if (a.kind == FieldKind::tensor) a.kind = FieldKind::ragged;
  }
  if (b.kind == FieldKind::ragged) a.kind = b.kind;
  return a;
}

}  // namespace

CommonFields find_common_fields(const std::vector<const SourceInfo*>& sources, std::string_view subject,
                                Reporter& reporter) {
  CommonFields common{{}, std::vector<std::vector<std::size_t>>(sources.size()), {}};
  // This maps each name to its position in each source that has it.
  std::map<std::string_view, std::vector<std::size_t>> positions;
  for (const SourceInfo* source : sources) {
    for (std::size_t position = 0; const proto::Field& field : source->fields)
      positions[field.name].push_back(position++);
  }
  for (proto::Field field : sources[0]->fields) {
    const auto own = positions.find(field.name);
    if (own->second.size() < sources.size()) continue;
    for (std::size_t source = 0; source < sources.size(); ++source) {
      field.type = join(field.type, sources[source]->fields[own->second[source]], subject);
      common.positions[source].push_back(own->second[source]);
    }
    positions.erase(own);
    common.fields.push_back(std::move(field));
  }
  if (common.fields.empty())
    throw BadSpec(
        concat(subject, ": the sources have no field in common; give them the same names with fields"));
  if (!positions.empty()) {
    reporter.warn(concat(subject, ": only some sources have the field \"", positions.begin()->first,
                         "\", so it is left out",
                         positions.size() > 1 ? concat(", with ", positions.size() - 1, " more") : "",
                         ". To keep it, give every source a field of that name"));
  }
  for (const SourceInfo* source : sources) {
    if (common.classes.empty()) common.classes = source->classes;
    if (source->classes.empty() || source->classes == common.classes) continue;
    throw BadSpec(concat(subject, ": the classes of ", source->origin,
                         " differ from an earlier source's, so one label would mean two things: give "
                         "each the same classes"));
  }
  return common;
}

}  // namespace stoker::daemon

#pragma once

#include <string_view>
#include <vector>

#include "daemon/sources/source.hpp"

namespace stoker::daemon {

/// What several sources have in common, so that their samples can go into one batch.
struct CommonFields {
  /// The fields that all the sources have, in the order of the first source's.
  std::vector<proto::Field> fields;
  /// For each source, the position among its own fields of each of those.
  std::vector<std::vector<std::size_t>> positions;
  std::vector<std::string> classes;
};

/// Warns of the fields that are left out. Throws BadSpec if the types or the classes do not agree. Each
/// message starts with `subject`.
CommonFields find_common_fields(const std::vector<const SourceInfo*>& sources, std::string_view subject,
                                Reporter& reporter);

}  // namespace stoker::daemon

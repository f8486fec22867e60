#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "daemon/reporter.hpp"
#include "daemon/sources/folders/folder_index.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

/// The label of each class name.
using ClassMap = std::map<std::string, std::int64_t>;

/// Reads the option `classes`. Returns nothing if it is not given. Throws BadSpec.
std::optional<ClassMap> parse_classes(const proto::Arguments& arguments);

struct Labelling {
  std::vector<std::string> names;  ///< The names of all classes, found or not, in the order of their labels.
  std::vector<std::int64_t> labels;  ///< The label of each class that was found.
  ClassMap chosen{};  ///< The user's labels. It is empty if each label is a position in `names`.
};

/// Labels the classes that were found at `path`. Throws BadSpec if `chosen` lacks one.
Labelling label_by_choice(const std::vector<std::string>& found_names, const ClassMap& chosen,
                          const std::string& path);

/// Labels the class folders of `root` as `chosen` says, or else in their order, and warns of likely mistakes.
/// Throws BadSpec if `chosen` lacks a folder.
Labelling label_classes(const FolderIndex& index, const std::optional<ClassMap>& chosen,
                        const std::string& root, std::string_view noun, Reporter& reporter);

}  // namespace stoker::daemon

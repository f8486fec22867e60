#pragma once

#include <span>
#include <string>

#include "daemon/reporter.hpp"
#include "daemon/sources/folders/path_list.hpp"

namespace stoker::daemon {

struct FieldFiles {
  std::string field;
  PathList files;
  /// What the field's glob has between its last star and the extension, such as "_mask" in "*_mask.png".
  std::string ending{};
};

/// Reorders the fields' files so that those at one position have the same *stem*, which is a file's name
/// without its extension. The first field's order is kept. If a stem occurs twice in a field, the files'
/// subfolders must agree too. Throws BadSpec if two files of a field cannot be told apart. If a file has no
/// partner in some field, it is left out with `drop_unpaired`, and is otherwise an error. If no files have
/// the same stem, the stems are compared without their fields' endings.
void pair_files(std::span<FieldFiles> fields, bool drop_unpaired, Reporter& reporter);

}  // namespace stoker::daemon

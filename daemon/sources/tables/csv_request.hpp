#pragma once

#include <optional>
#include <string>
#include <vector>

#include "daemon/sources/folders/folder_classes.hpp"
#include "daemon/sources/missing.hpp"
#include "daemon/sources/tables/csv_field.hpp"

namespace stoker::daemon {

/// The options of the source csv, after their checks.
struct CsvRequest {
  /// Throws BadSpec.
  explicit CsvRequest(const proto::Arguments& arguments);

  std::vector<std::string> paths;
  CsvOptions options;  ///< These hold for each file. Their path is empty.
  std::string encoding;
  std::string cache_key;                ///< It covers the options that a parsed file depends on.
  std::vector<CsvFieldRequest> fields;  ///< These are in the order of options.fields.
  std::optional<ClassMap> classes;
  MissingOption missing;
};

}  // namespace stoker::daemon

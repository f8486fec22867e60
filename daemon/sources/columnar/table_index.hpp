#pragma once

#include <string>
#include <vector>

#include "daemon/sources/columnar/table_fields.hpp"

namespace stoker::daemon {

/// Neighbouring row groups or record batches of one file, which are decoded together.
struct TableBlock {
  std::size_t file;
  std::uint64_t first_row;  ///< It counts the rows of the file.
  /// The other members are those of Block in stoker_helpers/table_files.py.
  std::uint64_t rows;
  std::uint64_t size;
  std::uint64_t first;
  std::uint64_t groups;
  bool may_have_nulls;
};

struct TableIndex {
  std::vector<TableFile> files;
  std::vector<TableBlock> blocks;
  std::uint64_t fingerprint = 0;
};

/// Finds the blocks of all the files, several at a time, and checks their columns. It leaves no thread.
/// Throws BadSpec.
TableIndex index_tables(const std::vector<std::string>& paths, TableAccess& access, TableFields& fields,
                        Reporter& reporter);

}  // namespace stoker::daemon

#pragma once

#include <cstdint>
#include <vector>

namespace stoker::proto {

/// Describes a source whose samples can be read only in *blocks* of neighbours, such as Parquet's row groups.
/// A shuffle then draws from a few blocks at a time.
struct RowBlocks {
  std::vector<std::uint64_t> rows{};  ///< The number of samples in each block. None is 0.
  std::uint64_t mixed = 0;            ///< How many blocks the source can hold at once.

  /// Returns whether a shuffle must respect the blocks. If not, the source can hold them all.
  [[nodiscard]] bool limit_shuffle() const { return rows.size() > mixed; }
};

}  // namespace stoker::proto

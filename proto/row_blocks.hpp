#pragma once

#include <cstdint>
#include <vector>

#include "proto/text.hpp"

namespace stoker::proto {

/// Describes a source whose samples can be read only in *blocks* of neighbours, such as Parquet's row groups.
/// A shuffle then draws from a few blocks at a time.
struct RowBlocks {
  std::vector<std::uint64_t> rows{};  ///< The number of samples in each block. No block is empty.
  std::uint64_t mixed = 0;            ///< How many blocks the source can hold at once.

  /// Returns whether a shuffle must respect the blocks. If not, the source can hold them all.
  [[nodiscard]] bool limit_shuffle() const { return rows.size() > mixed; }
};

/// Returns the warning for a `reader` that takes samples in any order from blocks that limit a shuffle.
inline std::string describe_random_reads(std::string_view reader, std::string_view data) {
  return concat(reader, " reads ", data,
                " in any order, but that does not fit into its buffer, so most rows will ",
                "cost the decoding of a whole row group. Raise the source's buffer");
}

}  // namespace stoker::proto

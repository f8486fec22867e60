#pragma once

#include <cstdint>
#include <vector>

#include "common/permutation.hpp"
#include "proto/row_blocks.hpp"
#include "proto/state.hpp"

namespace stoker::client {

/// Maps an epoch's positions to sample ids. The stream for a seed never changes, so neither may this.
///
/// It shuffles runs of `shuffle_block` neighbours. If that is 1 and the source has more blocks than it can
/// hold, it shuffles the blocks and the rows within each, cuts the result into `mixed` equal parts, and takes
/// a row from each part in turn. Making such an order takes time in proportion to the number of blocks.
class EpochOrder {
 public:
  EpochOrder(const proto::StreamIdentity& stream, const proto::RowBlocks& blocks, std::uint64_t epoch);

  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
  std::uint64_t operator()(std::uint64_t index) const;

 private:
  struct Block {
    std::uint64_t start;  ///< The number of rows in the blocks that come before it in this epoch.
    std::uint64_t first_id;
    common::Permutation order;
  };

  [[nodiscard]] std::uint64_t sample_in_blocks(std::uint64_t index) const;

  std::uint64_t epoch_;
  bool shuffle_;
  std::uint64_t run_;
  std::uint64_t whole_;  ///< The number of samples in full runs.
  std::uint64_t rest_;
  std::uint64_t key_;
  common::Permutation runs_;
  std::uint64_t rest_start_;
  std::uint64_t parts_;
  std::vector<Block> blocks_;
};

}  // namespace stoker::client

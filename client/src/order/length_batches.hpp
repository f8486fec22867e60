#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "client/src/order/epoch_order.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// All that decides the batches of batch_by, apart from the epoch. The number of ranks does not.
struct LengthPlanInputs {
  proto::StreamIdentity stream;
  proto::RowBlocks blocks;
  proto::BatchBy limits;
  std::shared_ptr<const std::vector<double>> lengths;  ///< It has the length of each sample, by its id.
};

/// The samples of one batch, from the longest to the shortest.
struct LengthBatch {
  std::uint64_t position = 0;  ///< The position of its first sample in the epoch, for the random draws.
  std::vector<std::int64_t> ids;
};

/// One epoch's batches of samples of like length. The stream for a seed never changes, so neither may they.
///
/// The epoch's order is cut into equal *pools* of consecutive positions. A pool is sorted by length and cut
/// into batches that are as large as the limits allow, and those are shuffled. A pool is planned when it is
/// first needed, so an epoch starts at once.
class LengthBatches {
 public:
  /// `inputs` must outlive this object.
  LengthBatches(const LengthPlanInputs& inputs, std::uint64_t epoch);

  [[nodiscard]] std::uint64_t epoch() const { return order_.epoch(); }
  /// Returns the number of batches, or `most` if there are more.
  std::uint64_t count(std::uint64_t most = UINT64_MAX);
  /// Returns the batch at an index below count().
  LengthBatch at(std::uint64_t index);

 private:
  [[nodiscard]] std::vector<LengthBatch> plan_pool(std::uint64_t pool) const;
  const std::vector<LengthBatch>& batches_of(std::uint64_t pool);

  const LengthPlanInputs* inputs_;
  EpochOrder order_;
  std::uint64_t pools_;
  /// The index of the first batch of each pool that has been planned, and then the index after the last.
  std::vector<std::uint64_t> pool_starts_{0};
  std::uint64_t latest_pool_ = UINT64_MAX;
  std::vector<LengthBatch> latest_batches_;
};

}  // namespace stoker::client

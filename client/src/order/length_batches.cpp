#include "client/src/order/length_batches.hpp"

#include <algorithm>

namespace stoker::client {
namespace {

/// A pool has at least about this many batches. More would pad less, but leave the shuffle less to choose.
constexpr std::uint64_t kBatchesInPool = 64;
/// Planning a pool must not hold up a batch for long.
constexpr std::uint64_t kLargestPool = std::uint64_t{1} << 20U;

std::uint64_t count_pools(const LengthPlanInputs& inputs) {
  const std::uint64_t size =
      std::min(kBatchesInPool * inputs.limits.typical_rows(*inputs.lengths), kLargestPool);
  return std::max<std::uint64_t>(inputs.stream.samples / size, 1);
}

}  // namespace

LengthBatches::LengthBatches(const LengthPlanInputs& inputs, std::uint64_t epoch)
    : inputs_(&inputs), order_(inputs.stream, inputs.blocks, epoch), pools_(count_pools(inputs)) {}

std::uint64_t LengthBatches::count(std::uint64_t most) {
  while (pool_starts_.back() < most && pool_starts_.size() <= pools_)
    pool_starts_.push_back(pool_starts_.back() + batches_of(pool_starts_.size() - 1).size());
  return std::min(pool_starts_.back(), most);
}

LengthBatch LengthBatches::at(std::uint64_t index) {
  count(index + 1);
  const auto start = std::prev(std::ranges::upper_bound(pool_starts_, index));
  return batches_of(start - pool_starts_.begin()).at(index - *start);
}

const std::vector<LengthBatch>& LengthBatches::batches_of(std::uint64_t pool) {
  if (pool != latest_pool_) latest_batches_ = plan_pool(pool);
  latest_pool_ = pool;
  return latest_batches_;
}

std::vector<LengthBatch> LengthBatches::plan_pool(std::uint64_t pool) const {
  const proto::StreamIdentity& stream = inputs_->stream;
  const auto start_of = [&](std::uint64_t index) {
    return index * (stream.samples / pools_) + std::min(index, stream.samples % pools_);
  };
  const std::uint64_t start = start_of(pool);
  std::vector<std::pair<double, std::int64_t>> samples(start_of(pool + 1) - start);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const std::uint64_t id = order_(start + i);
    samples[i] = {(*inputs_->lengths)[id], static_cast<std::int64_t>(id)};
  }
  // Samples of equal length keep the epoch's order.
  std::stable_sort(samples.begin(), samples.end(),
                   [](const auto& a, const auto& b) { return a.first > b.first; });

  std::vector<LengthBatch> batches;
  double longest = 0;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    if (batches.empty() || !inputs_->limits.allows(batches.back().ids.size() + 1, longest)) {
      batches.push_back({start + i, {}});
      longest = samples[i].first;
    }
    batches.back().ids.push_back(samples[i].second);
  }
  if (!stream.shuffle) return batches;

  const std::uint64_t key = common::derive(common::derive(stream.seed, "batch_by"), epoch());
  const common::Permutation batch_at(batches.size(), common::derive(key, pool));
  std::vector<LengthBatch> shuffled(batches.size());
  for (std::size_t i = 0; i < shuffled.size(); ++i) shuffled[i] = std::move(batches[batch_at(i)]);
  return shuffled;
}

}  // namespace stoker::client

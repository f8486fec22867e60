#include "client/src/order/epoch_order.hpp"

#include <numeric>

namespace stoker::client {

EpochOrder::EpochOrder(const proto::StreamIdentity& stream, const proto::RowBlocks& blocks,
                       std::uint64_t epoch)
    : epoch_(epoch),
      shuffle_(stream.shuffle),
      run_(stream.shuffle_block),
      whole_(stream.samples / run_ * run_),
      rest_(stream.samples - whole_),
      key_(common::derive(common::derive(stream.seed, common::derive(0, "order")), epoch)),
      runs_(whole_ / run_, key_),
      rest_start_(common::Draws(key_).below(whole_ / run_ + 1) * run_),
      parts_(blocks.mixed) {
  if (!shuffle_ || run_ > 1 || !blocks.limit_shuffle()) return;
  std::vector<std::uint64_t> first_ids(blocks.rows.size());
  std::exclusive_scan(blocks.rows.begin(), blocks.rows.end(), first_ids.begin(), std::uint64_t{0});
  const common::Permutation block_at(first_ids.size(), key_);
  const std::uint64_t rows_key = common::derive(key_, "rows");
  for (std::uint64_t start = 0; blocks_.size() < first_ids.size();) {
    const std::uint64_t block = block_at(blocks_.size());
    blocks_.push_back({start, first_ids[block], {blocks.rows[block], common::derive(rows_key, block)}});
    start += blocks.rows[block];
  }
}

std::uint64_t EpochOrder::operator()(std::uint64_t index) const {
  if (!shuffle_) return index;
  if (!blocks_.empty()) return sample_in_blocks(index);
  if (run_ == 1) return runs_(index);
  // The short last run goes between two others, at a random position.
  if (index >= rest_start_) {
    if (index - rest_start_ < rest_) return whole_ + index - rest_start_;
    index -= rest_;
  }
  return runs_(index / run_) * run_ + index % run_;
}

std::uint64_t EpochOrder::sample_in_blocks(std::uint64_t index) const {
  const std::uint64_t full_turns = whole_ / parts_;
  const std::uint64_t longer_parts = whole_ % parts_;
  const std::uint64_t turn = index / parts_;
  // Each turn starts at a random part, so that a rank's slice of a step does not always meet the same parts.
  const std::uint64_t first =
      turn < full_turns ? common::Draws(common::derive(~key_, turn)).below(parts_) : 0;
  const std::uint64_t part = (first + index) % parts_;
  const std::uint64_t row = part * full_turns + std::min(part, longer_parts) + turn;
  const Block& block = *std::prev(std::ranges::upper_bound(blocks_, row, {}, &Block::start));
  return block.first_id + block.order(row - block.start);
}

}  // namespace stoker::client

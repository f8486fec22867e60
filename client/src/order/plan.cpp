#include "client/src/order/plan.hpp"

#include <algorithm>

#include "common/permutation.hpp"

namespace stoker::client {
namespace {

using proto::LastBatch;

/// One epoch's order of all samples: runs of `block` neighbours, shuffled.
/// The stream for a seed never changes, so neither may this.
class EpochOrder {
 public:
  EpochOrder(const proto::StreamIdentity& stream, std::uint64_t epoch)
      : shuffle_(stream.shuffle),
        block_(stream.shuffle_block),
        whole_(stream.samples / block_ * block_),
        rest_(stream.samples - whole_),
        key_(common::derive(common::derive(stream.seed, kOrder), epoch)),
        blocks_(whole_ / block_, key_),
        rest_start_(common::Draws(key_).below(whole_ / block_ + 1) * block_) {}

  std::uint64_t operator()(std::uint64_t index) const {
    if (!shuffle_) return index;
    if (block_ == 1) return blocks_(index);
    // The short last run goes between two others, at a place of its own.
    if (index >= rest_start_) {
      if (index - rest_start_ < rest_) return whole_ + index - rest_start_;
      index -= rest_;
    }
    return blocks_(index / block_) * block_ + index % block_;
  }

 private:
  static constexpr std::uint64_t kOrder = common::derive(0, "order");

  bool shuffle_;
  std::uint64_t block_;
  std::uint64_t whole_;
  std::uint64_t rest_;
  std::uint64_t key_;
  common::Permutation blocks_;
  std::uint64_t rest_start_;
};

}  // namespace

Plan::Plan(const proto::Spec& spec, std::uint64_t count, std::uint64_t fingerprint, bool packed)
    : stream_{count, fingerprint, spec.seed, spec.shuffle, spec.shuffle_block},
      shard_(spec.shard.value_or(proto::Shard())),
      batch_size_(spec.batch_size),
      global_batch_(std::uint64_t{batch_size_} * shard_.world_size),
      last_batch_(spec.last_batch),
      packed_(packed) {}

std::uint64_t Plan::steps(const Cursor& cursor) const {
  return step_at(cursor) + (left(cursor) + (keeps_tail() ? global_batch_ - 1 : 0)) / global_batch_;
}

bool Plan::ended(const Cursor& cursor) const { return left(cursor) < (keeps_tail() ? 1 : global_batch_); }

BatchRequest Plan::order(const Cursor& cursor) const {
  // Unless it is packed, a tail is split evenly, and the first ranks get what does not divide.
  const std::uint64_t taken = std::min(left(cursor), global_batch_);
  const auto before = [&](std::uint64_t rank) {
    if (packed_) return std::min(rank * batch_size_, taken);
    return rank * (taken / shard_.world_size) + std::min(rank, taken % shard_.world_size);
  };
  const std::uint64_t first = cursor.position + before(shard_.rank);
  const auto real_rows = static_cast<std::uint32_t>(before(shard_.rank + 1ULL) - before(shard_.rank));
  const std::uint32_t rows = packed_ || last_batch_ == LastBatch::pad ? batch_size_ : std::max(real_rows, 1U);
  BatchRequest order{
      {cursor.epoch, step_at(cursor), first, rows, real_rows, draws_key(stream_.seed, cursor.epoch, false)},
      std::vector<std::int64_t>(rows)};

  const std::uint64_t count = stream_.samples;
  const EpochOrder sample_at(stream_, cursor.epoch);
  for (std::uint32_t row = 0; row < rows; ++row) {
    const std::uint64_t position = first + row;
    std::uint64_t id = 0;
    if (position >= cursor.carry) {
      // Padding goes on past the rank's rows, and round to the epoch's start.
      id = sample_at(row < real_rows ? position - cursor.carry : (position - cursor.carry) % count);
    } else {
      // Where a batch is larger than the dataset, the carry reaches back over several epochs.
      const std::uint64_t back = cursor.carry - position - 1;
      id = EpochOrder(stream_, cursor.epoch - 1 - back / count)(count - 1 - back % count);
    }
    order.ids[row] = static_cast<std::int64_t>(id);
  }
  return order;
}

Cursor Plan::advance(const Cursor& cursor) const {
  return {cursor.epoch, cursor.position + std::min(left(cursor), global_batch_), cursor.carry};
}

Cursor Plan::next_epoch(const Cursor& cursor) const {
  return {cursor.epoch + 1, 0, last_batch_ == LastBatch::rollover ? left(cursor) : 0};
}

std::uint64_t Plan::step_at(const Cursor& cursor) const {
  return (cursor.position + global_batch_ - 1) / global_batch_;
}

bool Plan::keeps_tail() const { return last_batch_ == LastBatch::keep || last_batch_ == LastBatch::pad; }

}  // namespace stoker::client

#include "client/src/order/plan.hpp"

#include <algorithm>

#include "client/src/order/draw_keys.hpp"
#include "client/src/order/tails.hpp"

namespace stoker::client {

using proto::LastBatch;

Plan::Plan(const proto::Spec& spec, std::uint64_t count, std::uint64_t fingerprint, bool packed,
           proto::RowBlocks blocks)
    : stream_{count, fingerprint, spec.seed, spec.shuffle, spec.shuffle_block},
      shard_(spec.shard.value_or(proto::Shard())),
      batch_size_(spec.batch_size),
      global_batch_(std::uint64_t{batch_size_} * shard_.world_size),
      last_batch_(spec.last_batch),
      packed_(packed),
      blocks_(std::move(blocks)) {}

std::optional<Step> Plan::next() {
  const Cursor cursor = ended(ahead_) ? next_epoch(ahead_) : ahead_;
  if (ended(cursor)) return std::nullopt;
  ahead_ = advance(cursor);
  return Step{request(cursor), ahead_};
}

Cursor Plan::epoch_start(const Cursor& from, std::uint64_t epoch) {
  return ended(from) && epoch == from.epoch + 1 ? next_epoch(from) : Cursor{.epoch = epoch};
}

std::uint64_t Plan::steps(const Cursor& cursor) const {
  return step_at(cursor) + count_batches(left(cursor), global_batch_, last_batch_);
}

bool Plan::ended(const Cursor& cursor) const {
  return left(cursor) < (keeps_tail(last_batch_) ? 1 : global_batch_);
}

BatchRequest Plan::request(const Cursor& cursor) const {
  const RankRows own = split_step(std::min(left(cursor), global_batch_), batch_size_, shard_, packed_);
  const std::uint64_t first = cursor.position + own.first;
  const auto real_rows = static_cast<std::uint32_t>(own.count);
  const std::uint32_t rows = packed_ || last_batch_ == LastBatch::pad ? batch_size_ : std::max(real_rows, 1U);
  BatchRequest result{
      {cursor.epoch, step_at(cursor), first, rows, real_rows, epoch_key(stream_.seed, cursor.epoch)},
      std::vector<std::int64_t>(rows)};

  const std::uint64_t count = stream_.samples;
  for (std::uint32_t row = 0; row < rows; ++row) {
    const std::uint64_t position = first + row;
    std::uint64_t id = 0;
    if (position >= cursor.carry) {
      // Padding goes on past the rank's rows, and round to the epoch's start.
      id = order_of(cursor.epoch)(row < real_rows ? position - cursor.carry
                                                  : (position - cursor.carry) % count);
    } else {
      // Where a batch is larger than the dataset, the carry reaches back over several epochs.
      const std::uint64_t back = cursor.carry - position - 1;
      id = order_of(cursor.epoch - 1 - back / count)(count - 1 - back % count);
    }
    result.ids[row] = static_cast<std::int64_t>(id);
  }
  return result;
}

const EpochOrder& Plan::order_of(std::uint64_t epoch) const {
  if (!order_ || order_->epoch() != epoch) order_.emplace(stream_, blocks_, epoch);
  return *order_;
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

std::uint64_t Plan::position_after(const Cursor& cursor, std::uint64_t steps) const {
  return std::min(steps * global_batch_, cursor.carry + stream_.samples);
}

std::optional<std::uint64_t> Plan::tail_rows() const {
  if (!keeps_tail(last_batch_) || (!packed_ && shard_.world_size > 1)) return std::nullopt;
  return stream_.samples % global_batch_;
}

}  // namespace stoker::client

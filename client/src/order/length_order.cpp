#include "client/src/order/length_order.hpp"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "client/src/order/draw_keys.hpp"
#include "client/src/order/tails.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::client {
namespace {

constexpr const char* kLengthsMember = "lengths";

StateIdentity identity_of(const LengthPlanInputs& inputs) {
  std::uint64_t checksum = 0;
  for (const double length : *inputs.lengths)
    checksum = common::derive(checksum, std::bit_cast<std::uint64_t>(length));
  StateIdentity identity = make_identity("batch_by", inputs.stream.fingerprint, inputs.stream.seed);
  const auto add = [&](const char* name, const auto& value) {
    identity.emplace_back(name, proto::Document(nlohmann::json(value)));
  };
  add("samples", inputs.stream.samples);
  add("shuffle", inputs.stream.shuffle);
  add("shuffle_block", inputs.stream.shuffle_block);
  add("max_total", inputs.limits.max_total);
  add("max_rows", inputs.limits.max_rows);
  add(kLengthsMember, proto::concat(std::hex, checksum));
  return identity;
}

/// Returns a rank's part of a tail, which has fewer batches than there are ranks. Each spare rank joins the
/// batch that has the most rows for each of its ranks. A part is empty only if samples are fewer than ranks.
LengthBatch part_of_tail(const std::vector<LengthBatch>& tail, proto::Shard shard) {
  std::vector<std::uint32_t> ranks(tail.size(), 1);
  for (std::size_t given = tail.size(); given < shard.world_size; ++given) {
    std::size_t fullest = 0;
    for (std::size_t i = 1; i < tail.size(); ++i) {
      if (tail[i].ids.size() * (ranks[fullest] + 1) > tail[fullest].ids.size() * (ranks[i] + 1)) fullest = i;
    }
    ++ranks[fullest];
  }
  std::size_t own = 0;
  while (shard.rank >= ranks[own]) shard.rank -= ranks[own++];
  const LengthBatch& whole = tail[own];
  const RankRows rows = split_step(whole.ids.size(), 0, {shard.rank, ranks[own]}, false);
  const auto ids = std::span(whole.ids).subspan(rows.first, rows.count);
  return {whole.position + rows.first, {ids.begin(), ids.end()}};
}

}  // namespace

LengthOrder::LengthOrder(LengthPlanInputs inputs, proto::Shard shard, proto::LastBatch last_batch)
    : inputs_(std::move(inputs)), shard_(shard), last_batch_(last_batch), identity_(identity_of(inputs_)) {}

std::optional<Step> LengthOrder::next() {
  const Cursor cursor = ended(ahead_) ? Cursor{.epoch = ahead_.epoch + 1} : ahead_;
  if (ended(cursor)) return std::nullopt;
  ahead_ = {cursor.epoch, cursor.position + batches_in_step(cursor)};
  return Step{request(cursor), ahead_};
}

bool LengthOrder::ended(const Cursor& cursor) const {
  return batches_in_step(cursor) < (keeps_tail(last_batch_) ? 1 : shard_.world_size);
}

std::uint64_t LengthOrder::steps(const Cursor& cursor) const {
  const std::uint64_t left = batches_of(cursor.epoch).count() - cursor.position;
  return step_at(cursor) + count_batches(left, shard_.world_size, last_batch_);
}

std::uint64_t LengthOrder::step_at(const Cursor& cursor) const {
  return (cursor.position + shard_.world_size - 1) / shard_.world_size;
}

std::uint64_t LengthOrder::position_after(const Cursor& cursor, std::uint64_t steps) const {
  return batches_of(cursor.epoch).count(steps * shard_.world_size);
}

Cursor LengthOrder::load(const proto::Document& state) {
  const Cursor cursor = read_position({identity_.begin(), identity_.end() - 1}, state);
  if (state[kLengthsMember].text() != identity_.back().second.text()) {
    throw proto::BadSpec(
        proto::concat("the saved state is of samples with other lengths: the data, the ops for \"",
                      inputs_.limits.field, "\" or the field that batch_by names has changed"));
  }
  if (const std::uint64_t count = batches_of(cursor.epoch).count(cursor.position); count < cursor.position) {
    throw proto::BadSpec(proto::concat("the saved state: place must be at most ", count,
                                       ", the batches in its epoch, not ", cursor.position));
  }
  return cursor;
}

std::uint64_t LengthOrder::batches_in_step(const Cursor& cursor) const {
  return batches_of(cursor.epoch).count(cursor.position + shard_.world_size) - cursor.position;
}

BatchRequest LengthOrder::request(const Cursor& cursor) const {
  const std::uint64_t count = batches_in_step(cursor);
  LengthBatches& batches = batches_of(cursor.epoch);
  LengthBatch own;
  if (count == shard_.world_size) {
    own = batches.at(cursor.position + shard_.rank);
  } else {
    std::vector<LengthBatch> tail(count);
    for (std::uint64_t i = 0; i < count; ++i) tail[i] = batches.at(cursor.position + i);
    own = part_of_tail(tail, shard_);
  }
  const auto real_rows = static_cast<std::uint32_t>(own.ids.size());
  // A rank with no sample must still take its step, so it gets one row of padding.
  if (real_rows == 0) own.ids = {batches.at(cursor.position).ids.back()};
  return {{cursor.epoch, step_at(cursor), own.position, std::max(real_rows, 1U), real_rows,
           epoch_key(inputs_.stream.seed, cursor.epoch)},
          std::move(own.ids)};
}

LengthBatches& LengthOrder::batches_of(std::uint64_t epoch) const {
  constexpr std::size_t kMostEpochs = 3;
  const auto found = std::ranges::find(epochs_, epoch, &LengthBatches::epoch);
  if (found != epochs_.end()) return *found;
  if (epochs_.size() == kMostEpochs) epochs_.pop_front();
  return epochs_.emplace_back(inputs_, epoch);
}

}  // namespace stoker::client

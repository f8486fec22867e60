#pragma once

#include <deque>

#include "client/src/order/batch_order.hpp"
#include "client/src/order/length_batches.hpp"
#include "client/src/order/saved_state.hpp"

namespace stoker::client {

/// The order of a loader that has batch_by. Each request is a pure function of the inputs, the shard and a
/// cursor, whose position counts the batches of all ranks.
///
/// A step takes the epoch's next world_size batches. If fewer are left, they are the tail, and are split
/// until each rank has one.
class LengthOrder final : public BatchOrder {
 public:
  LengthOrder(LengthPlanInputs inputs, proto::Shard shard, proto::LastBatch last_batch);
  LengthOrder(const LengthOrder&) = delete;
  LengthOrder& operator=(const LengthOrder&) = delete;

  void start(const Cursor& cursor) override { ahead_ = cursor; }
  std::optional<Step> next() override;
  [[nodiscard]] bool predictable() const override { return true; }
  [[nodiscard]] bool ended(const Cursor& cursor) const override;
  [[nodiscard]] std::uint64_t steps(const Cursor& cursor) const override;
  [[nodiscard]] std::uint64_t step_at(const Cursor& cursor) const override;
  [[nodiscard]] std::uint64_t position_after(const Cursor& cursor, std::uint64_t steps) const override;
  [[nodiscard]] std::string save(const Cursor& cursor) const override {
    return write_position(identity_, cursor);
  }
  [[nodiscard]] Cursor load(const proto::Document& state) override;

 private:
  /// Returns the number of batches in the step that starts at the cursor.
  [[nodiscard]] std::uint64_t batches_in_step(const Cursor& cursor) const;
  [[nodiscard]] BatchRequest request(const Cursor& cursor) const;
  /// The result lasts until the next call.
  [[nodiscard]] LengthBatches& batches_of(std::uint64_t epoch) const;

  LengthPlanInputs inputs_;
  proto::Shard shard_;
  proto::LastBatch last_batch_;
  StateIdentity identity_;
  /// These are the latest epochs that were asked for, since requests run ahead of the user.
  mutable std::deque<LengthBatches> epochs_;
  Cursor ahead_;  ///< Just after the last step that `next` gave.
};

}  // namespace stoker::client

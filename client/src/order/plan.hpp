#pragma once

#include <cstdint>

#include "client/src/order/batch_order.hpp"
#include "client/src/order/epoch_order.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// The order of a loader that has no sampler. Each request is a pure function of the spec, the number of
/// samples and a cursor.
///
/// An epoch's positions hold its carry, and then every sample once. A step takes the next
/// batch_size x world_size positions, and each rank takes its slice of those.
class Plan final : public BatchOrder {
 public:
  /// With `packed`, a tail fills the first ranks' batches and the rest is padding, so that the ranks'
  /// batches, put end to end, start with the real rows.
  Plan(const proto::Spec& spec, std::uint64_t count, std::uint64_t fingerprint = 0, bool packed = false,
       proto::RowBlocks blocks = {});

  [[nodiscard]] const proto::StreamIdentity& identity() const { return stream_; }
  /// Returns the request of the step that starts at the cursor, whose epoch must not have ended.
  [[nodiscard]] BatchRequest request(const Cursor& cursor) const;
  /// Returns the cursor after that step.
  [[nodiscard]] Cursor advance(const Cursor& cursor) const;
  /// Returns the start of the epoch after one that has ended.
  [[nodiscard]] Cursor next_epoch(const Cursor& cursor) const;

  void start(const Cursor& cursor) override { ahead_ = cursor; }
  std::optional<Step> next() override;
  [[nodiscard]] bool predictable() const override { return true; }
  [[nodiscard]] bool ended(const Cursor& cursor) const override;
  Cursor epoch_start(const Cursor& from, std::uint64_t epoch) override;
  [[nodiscard]] std::uint64_t steps(const Cursor& cursor) const override;
  [[nodiscard]] std::uint64_t step_at(const Cursor& cursor) const override;
  [[nodiscard]] std::uint64_t position_after(const Cursor& cursor, std::uint64_t steps) const override;
  [[nodiscard]] std::optional<std::uint64_t> tail_rows() const override;
  [[nodiscard]] std::string save(const Cursor& cursor) const override {
    return proto::write_state(stream_, cursor).dump();
  }
  [[nodiscard]] Cursor load(const proto::Document& state) override {
    return proto::read_state(state, stream_);
  }

 private:
  /// Returns the number of positions after the cursor in its epoch.
  [[nodiscard]] std::uint64_t left(const Cursor& cursor) const {
    return cursor.carry + stream_.samples - cursor.position;
  }

  [[nodiscard]] const EpochOrder& order_of(std::uint64_t epoch) const;

  proto::StreamIdentity stream_;
  proto::Shard shard_;
  std::uint32_t batch_size_;
  std::uint64_t global_batch_;
  proto::LastBatch last_batch_;
  bool packed_;
  proto::RowBlocks blocks_;
  mutable std::optional<EpochOrder> order_;  ///< The latest result of order_of().
  Cursor ahead_;                             ///< Just after the last step that `next` gave.
};

}  // namespace stoker::client

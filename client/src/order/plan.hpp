#pragma once

#include <cstdint>

#include "client/src/order/batch_order.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// Which samples make each batch: a pure function of the spec, the number of samples and a cursor.
/// An epoch's positions are its carry, and then every sample once. A step takes the next
/// batch_size x world_size of them, and each rank its slice of those.
class Plan final : public BatchOrder {
 public:
  /// With `packed`, a tail fills the first ranks' batches and the rest is padding, so that the ranks'
  /// batches, put end to end, start with the real rows.
  Plan(const proto::Spec& spec, std::uint64_t count, std::uint64_t fingerprint = 0, bool packed = false);

  [[nodiscard]] const proto::StreamIdentity& identity() const { return stream_; }
  [[nodiscard]] std::uint64_t steps(const Cursor& cursor) const override;
  [[nodiscard]] bool ended(const Cursor& cursor) const override;
  [[nodiscard]] BatchRequest order(const Cursor& cursor) const override;
  [[nodiscard]] Cursor advance(const Cursor& cursor) const override;
  [[nodiscard]] Cursor next_epoch(const Cursor& cursor) const override;
  [[nodiscard]] bool foreseeable() const override { return true; }
  [[nodiscard]] proto::Document save(const Cursor& cursor) const override {
    return proto::write_state(stream_, cursor);
  }
  [[nodiscard]] Cursor load(const proto::Document& state) const override {
    return proto::read_state(state, stream_);
  }

 private:
  [[nodiscard]] std::uint64_t left(const Cursor& cursor) const {
    return cursor.carry + stream_.samples - cursor.position;
  }
  [[nodiscard]] bool keeps_tail() const;
  [[nodiscard]] std::uint64_t step_at(const Cursor& cursor) const;

  proto::StreamIdentity stream_;
  proto::Shard shard_;
  std::uint32_t batch_size_;
  std::uint64_t global_batch_;
  proto::LastBatch last_batch_;
  bool packed_;
};

}  // namespace stoker::client

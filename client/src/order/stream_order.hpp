#pragma once

#include <optional>

#include "client/src/order/batch_order.hpp"
#include "client/src/order/saved_state.hpp"
#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// The order of a native stream. The queue's reader chooses the samples, so a request says only where the
/// rank's lanes were after the last batch that was taken, and how many batches lie between. Each batch comes
/// back with the cursors that follow it.
///
/// A cursor's position counts the batches of its epoch. The lanes of an endless stream go on from one epoch
/// into the next, and those of any other start again.
class StreamOrder final : public BatchOrder {
 public:
  /// Throws BadSpec if the spec's options do not suit the stream.
  StreamOrder(const proto::Spec& spec, const proto::Opened& queue);

  void start(const Cursor& cursor) override;
  std::optional<Step> next() override;
  bool accept(const BatchData& batch, Cursor& after) override;
  [[nodiscard]] bool predictable() const override { return shape_.endless; }
  [[nodiscard]] bool ended(const Cursor& cursor) const override;
  Cursor epoch_start(const Cursor& from, std::uint64_t epoch) override;
  [[nodiscard]] bool has_length() const override { return shape_.endless && steps_; }
  [[nodiscard]] std::uint64_t steps(const Cursor& cursor) const override;
  [[nodiscard]] Cursor after_steps(const Cursor& cursor, std::uint64_t steps) const override;
  [[nodiscard]] std::string save(const Cursor& cursor) const override;
  /// Takes this rank's state, or a list of the states of all ranks of any world size.
  [[nodiscard]] Cursor load(const proto::Document& state) override;

 private:
  /// Returns the cursors of this rank's lanes. Throws BadSpec unless they are among those given.
  [[nodiscard]] proto::LaneCursors own_lanes(proto::LaneCursors given) const;
  [[nodiscard]] Cursor load_one(const proto::Document& state) const;
  /// Returns the cursors in the order of their ranks. Throws BadSpec unless there is one of each rank.
  [[nodiscard]] std::vector<Cursor> load_all(const std::vector<proto::Document>& states) const;
  /// Makes one cursor with all the lanes, from the result of load_all().
  [[nodiscard]] Cursor join(std::vector<Cursor> cursors) const;

  proto::StreamShape shape_;
  proto::Shard shard_;
  std::uint32_t own_lanes_;
  std::uint32_t batch_size_;
  std::uint64_t seed_;
  std::optional<std::uint64_t> steps_;
  StateIdentity identity_;

  proto::LaneRequest request_;  ///< The payload of the next request.
  Cursor ahead_;                ///< Just after the last step that `next` gave. It has no lanes.
  bool exhausted_ = false;      ///< Whether a batch has shown that the lanes have no samples left.
};

}  // namespace stoker::client

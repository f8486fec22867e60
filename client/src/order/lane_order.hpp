#pragma once

#include <string>
#include <vector>

#include "client/src/order/batch_order.hpp"
#include "client/src/order/saved_state.hpp"
#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// The order of an iterable. A *lane* is one running copy of it, and lane n runs in worker n. The lanes give
/// a batch each in turn, until all have ended. A request's ids count the lane's items.
///
/// A cursor's position counts turns, including those of lanes that have ended.
class LaneOrder final : public BatchOrder {
 public:
  struct Options {
    std::uint32_t rows;                  ///< The number of items to ask for in each request.
    std::optional<std::uint64_t> key{};  ///< Replaces the key that follows from the seed and the epoch.
    std::string payload{};               ///< Goes to the worker with each request.
  };

  LaneOrder(const proto::Spec& spec, const proto::Opened& queue, Options options);

  /// Says that the batch which was taken last is the mark of its lane's end. Only the reader of a batch's
  /// contents can tell. The lane's later batches are dropped.
  void end_lane() { running_[last_lane_] = false; }

  /// Makes the lane's later requests carry these bytes after the payload. They say where its iterable is, so
  /// that a new worker need not read it from the start.
  void set_state(std::uint32_t lane, std::string state) { states_.at(lane) = std::move(state); }

  void start(const Cursor& cursor) override;
  std::optional<Step> next() override;
  bool accept(const BatchData& batch, Cursor& after) override;
  [[nodiscard]] bool has_length() const override { return false; }
  [[nodiscard]] bool ended(const Cursor& cursor) const override;
  [[nodiscard]] std::uint64_t steps(const Cursor& cursor) const override;
  [[nodiscard]] std::string save(const Cursor& cursor) const override {
    return write_position(identity_, cursor);
  }
  [[nodiscard]] Cursor load(const proto::Document& state) override { return read_position(identity_, state); }

 private:
  Options options_;
  std::uint64_t seed_;
  StateIdentity identity_;
  Cursor ahead_;               ///< Just after the last step that `next` gave.
  std::vector<bool> running_;  ///< For each lane, whether it may have more batches.
  std::vector<std::string> states_;
  std::uint32_t last_lane_ = 0;
};

}  // namespace stoker::client

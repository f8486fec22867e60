#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/batch_request.hpp"
#include "proto/state.hpp"

namespace stoker::client {

using proto::BatchRequest;
using proto::Cursor;
struct BatchData;

/// A request for one batch, and the cursor just after that batch.
struct Step {
  BatchRequest request;
  Cursor after{};
};

/// Gives batch requests one by one, some way ahead of the batches that are taken.
class RequestSource {
 public:
  virtual ~RequestSource() = default;

  /// Returns the next step, or nothing if none is left. An Error that it throws reaches the user after the
  /// batches of the earlier steps.
  virtual std::optional<Step> next() = 0;
  /// Sees each batch as it is taken, and returns false to drop it. It may complete the cursor after the
  /// batch.
  virtual bool accept(const BatchData& /*batch*/, Cursor& /*after*/) { return true; }
};

/// Decides which samples make each batch of a Stream: the plan, a user's sampler, an iterable's lanes, or
/// those of a native stream. It also defines what a cursor's position counts, and how a cursor is saved.
class BatchOrder : public RequestSource {
 public:
  /// Makes `next` go on from the cursor.
  virtual void start(const Cursor& cursor) = 0;
  /// Says that the stream has moved, so that `start` will be called before `next` is called again.
  virtual void stop() {}
  /// Says that a saved state has been accepted, so that what is known of earlier epochs no longer applies.
  virtual void forget_epochs() {}
  /// Whether requests may be made before the user begins their pass. If so, `next` goes on into later epochs.
  [[nodiscard]] virtual bool predictable() const { return false; }
  /// Whether `next` has effects that the user can see, and so may be called only before a batch is taken.
  [[nodiscard]] virtual bool lazy() const { return false; }

  /// Whether it is already known that no batch follows the cursor in its epoch. An epoch also ends when
  /// `next` gives nothing and all of its batches have been taken.
  [[nodiscard]] virtual bool ended(const Cursor& /*cursor*/) const { return false; }
  /// Returns the start of `epoch` for a stream that is at `from`. It has a carry only where `from` is the end
  /// of the epoch before.
  virtual Cursor epoch_start(const Cursor& /*from*/, std::uint64_t epoch) { return {.epoch = epoch}; }
  /// Whether `steps` can be expected to know its answer.
  [[nodiscard]] virtual bool has_length() const { return true; }
  /// Returns the number of batches in the whole of the cursor's epoch. Throws Error if that cannot be known.
  [[nodiscard]] virtual std::uint64_t steps(const Cursor& cursor) const = 0;
  /// Returns the number of batches that come before the cursor in its epoch.
  [[nodiscard]] virtual std::uint64_t step_at(const Cursor& cursor) const { return cursor.position; }
  /// Returns the position that comes after that many batches of the cursor's epoch.
  [[nodiscard]] virtual std::uint64_t position_after(const Cursor& /*cursor*/, std::uint64_t steps) const {
    return steps;
  }
  /// Returns the cursor that comes after that many batches of the given cursor's epoch.
  [[nodiscard]] virtual Cursor after_steps(const Cursor& cursor, std::uint64_t steps) const {
    return {cursor.epoch, position_after(cursor, steps), cursor.carry, cursor.carried_ids};
  }
  /// Returns the number of real rows that all ranks together have in an epoch's short last step, or 0 if that
  /// step is full. Returns nothing unless those rows are known, and come before all padding.
  [[nodiscard]] virtual std::optional<std::uint64_t> tail_rows() const { return std::nullopt; }

  /// Returns the cursor as a saved state, in JSON text.
  [[nodiscard]] virtual std::string save(const Cursor& cursor) const = 0;
  /// Returns the cursor that `save` wrote. Throws BadSpec if the state is damaged, is of a later version, or
  /// belongs to another stream.
  [[nodiscard]] virtual Cursor load(const proto::Document& state) = 0;
};

}  // namespace stoker::client

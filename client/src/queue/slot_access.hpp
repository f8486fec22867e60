#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/src/queue/batch_data.hpp"
#include "common/clock.hpp"
#include "common/ring/ring.hpp"

namespace stoker::client {

/// Identifies a batch request from its posting until its batch is handed over or it is withdrawn.
using RequestHandle = std::uint32_t;

/// Gives a consumer access to the slots of one ring. A batch takes these calls in turn: post, wait until it
/// is filled, collect, read, and hand_over.
class SlotAccess {
 public:
  virtual ~SlotAccess() = default;

  /// Takes back the slots that the user or the workers have let go. Returns whether post has room.
  virtual bool reclaim() = 0;
  virtual RequestHandle post(const BatchRequest& request) = 0;
  /// Returns the handle of a fetch. There is at most one fetch at a time.
  [[nodiscard]] virtual RequestHandle fetch_handle() const = 0;
  /// The previous fetch must have been handed over, or else withdrawn and waited for.
  virtual void post_fetch(const BatchRequest& request) = 0;
  /// `leased` says that lease_early has given the request's batch.
  virtual void withdraw(RequestHandle handle, bool leased) = 0;
  /// Returns a withdrawn request that still takes room. It does so until `filled` is true of it.
  [[nodiscard]] virtual std::optional<RequestHandle> draining() const { return std::nullopt; }

  /// Whether the workers have finished with the request.
  virtual bool filled(RequestHandle handle) = 0;
  /// Sleeps until the request may be filled, for at most `limit`.
  virtual void wait(RequestHandle handle, common::Seconds limit) = 0;
  /// Returns the messages that the workers left in the slot, sorted by row.
  virtual std::vector<std::string> collect(RequestHandle handle) = 0;
  /// Describes the filled batch. Throws BadMessage if what the workers left is invalid.
  virtual std::shared_ptr<BatchData> read(RequestHandle handle, const BatchRequest& request,
                                          bool replacements) = 0;
  /// Makes the batch safe to keep, under a lease or as a copy.
  virtual void hand_over(RequestHandle handle, BatchData& batch) = 0;
  /// Leases a pending request's slot before its turn. Returns null unless the slot is filled, holds no
  /// message, and can be leased.
  virtual std::shared_ptr<BatchData> lease_early(RequestHandle /*handle*/, const BatchRequest& /*request*/,
                                                 bool /*replacements*/) {
    return nullptr;
  }

  /// If a shared queue has dropped this consumer, returns the reason, such as "fell behind the others".
  [[nodiscard]] virtual std::optional<std::string> dropped() const { return std::nullopt; }
  /// Gives back the ring's memory that no batch uses, which a held batch would otherwise keep.
  virtual void release_memory() {}
};

/// Returns the access for a ring's only consumer. The ring must outlive it.
std::unique_ptr<SlotAccess> exclusive_slots(const common::Ring& ring,
                                            std::shared_ptr<const proto::Opened> queue);

/// Returns the access for a member of a shared queue, which asks the scheduler for slots and copies every
/// batch out. The ring must outlive it.
std::unique_ptr<SlotAccess> shared_slots(const common::Ring& ring, std::shared_ptr<const proto::Opened> queue,
                                         common::Fd scheduler);

}  // namespace stoker::client

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/src/queue/batch_data.hpp"
#include "common/clock.hpp"
#include "common/ring/ring.hpp"

namespace stoker::client {

/// Names an order from its posting until its batch is handed over or it is withdrawn.
using Handle = std::uint32_t;

/// A consumer's way to the slots of one ring. A batch takes these calls, in order: post; wait, until it is
/// filled; collect; read; hand_over.
class Slots {
 public:
  virtual ~Slots() = default;

  /// Takes back the slots that the user or the workers have let go. Returns whether post has room.
  virtual bool reclaim() = 0;
  virtual Handle post(const BatchRequest& order) = 0;
  /// The one fetch that there can be at a time has this handle.
  [[nodiscard]] virtual Handle fetch_handle() const = 0;
  /// The last one must have been handed over, or withdrawn and waited for.
  virtual void post_fetch(const BatchRequest& order) = 0;
  /// `leased` says that lease_early gave its batch.
  virtual void withdraw(Handle handle, bool leased) = 0;
  /// A withdrawn order that still takes room, until waiting for it succeeds.
  [[nodiscard]] virtual std::optional<Handle> draining() const { return std::nullopt; }

  /// Whether the workers have done with the order.
  virtual bool filled(Handle handle) = 0;
  /// Sleeps until they may have, for at most `limit`.
  virtual void wait(Handle handle, common::Seconds limit) = 0;
  /// The workers' notes, in the order of their rows.
  virtual std::vector<std::string> collect(Handle handle) = 0;
  /// Throws BadMessage if what the workers left does not add up.
  virtual std::shared_ptr<BatchData> read(Handle handle, const BatchRequest& order, bool replacements) = 0;
  /// Makes the batch safe to keep, under a lease or as a copy.
  virtual void hand_over(Handle handle, BatchData& batch) = 0;
  /// Leases a pending order's slot before its turn. Null unless it is filled, has no note, and can be leased.
  virtual std::shared_ptr<BatchData> lease_early(Handle /*handle*/, const BatchRequest& /*order*/,
                                                 bool /*replacements*/) {
    return nullptr;
  }

  /// Set once no more orders will be filled here, though the queue lives: what this consumer did.
  [[nodiscard]] virtual std::optional<std::string> dropped() const { return std::nullopt; }
  /// Gives back the ring's memory that no batch uses, which a held batch would otherwise keep.
  virtual void release_memory() {}
};

/// For a ring's only consumer. The ring must outlive it, here and in the next.
std::unique_ptr<Slots> own_slots(const common::Ring& ring, std::shared_ptr<const proto::Opened> queue);

/// For a member of a shared queue, who asks the scheduler for slots and copies every batch out.
std::unique_ptr<Slots> shared_slots(const common::Ring& ring, std::shared_ptr<const proto::Opened> queue,
                                    common::Fd scheduler);

}  // namespace stoker::client

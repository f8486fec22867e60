#include <algorithm>

#include "client/src/queue/process_id.hpp"
#include "client/src/queue/slot_access.hpp"
#include "common/errors.hpp"
#include "common/ring/consumer.hpp"

namespace stoker::client {
namespace {

using common::SlotId;

/// A request's handle is its slot's number. Each slot is free, pending under a ticket, leased to the user, or
/// draining, which means that workers may still be writing for a ticket that was withdrawn.
class ExclusiveSlots final : public SlotAccess {
 public:
  ExclusiveSlots(const common::Ring& ring, std::shared_ptr<const proto::Opened> queue)
      : ring_(ring), queue_(std::move(queue)), consumer_(ring), extents_(ring, false) {
    for (SlotId slot = ring.shape().capacity; slot-- > 0;) {
      free_.push_back(slot);
      readers_.push_back(SlotReaders::make());
    }
  }

  bool reclaim() override {
    const auto free_from = [this](std::vector<SlotId>& slots, const auto& is_free) {
      std::erase_if(slots, [&](SlotId slot) {
        if (!is_free(slot)) return false;
        free_.push_back(slot);
        return true;
      });
    };
    free_from(leased_, [this](SlotId slot) { return take_back(slot); });
    free_from(draining_, [this](SlotId slot) { return ring_.settled(slot); });
    return !free_.empty();
  }

  SlotId post(const BatchRequest& request) override {
    STOKER_CHECK(!free_.empty());
    const SlotId slot = free_.back();
    consumer_.post(slot, request, queue_->fields, extents_);
    free_.pop_back();
    return slot;
  }

  [[nodiscard]] SlotId fetch_handle() const override { return ring_.fetch_slot(); }

  void post_fetch(const BatchRequest& request) override {
    consumer_.post(ring_.fetch_slot(), request, queue_->fields, extents_);
  }

  void withdraw(SlotId slot, bool leased) override {
    consumer_.withdraw(slot);
    if (!leased && slot != ring_.fetch_slot()) draining_.push_back(slot);
  }

  [[nodiscard]] std::optional<SlotId> draining() const override {
    return draining_.empty() ? std::nullopt : std::optional(draining_.front());
  }

  bool filled(SlotId slot) override { return ring_.settled(slot); }
  void wait(SlotId slot, common::Seconds limit) override { consumer_.wait(slot, limit); }
  std::vector<std::string> collect(SlotId slot) override { return consumer_.collect(slot); }

  std::shared_ptr<BatchData> read(SlotId slot, const BatchRequest& request, bool replacements) override {
    if (ring_.is_streamed(slot)) {
      return read_streamed_slot(queue_, request, extents_.of(slot), extents_.staging().of(slot),
                                ring_.slot(slot), replacements);
    }
    return read_slot(queue_, request, extents_.of(slot), ring_.slot(slot).manifest, replacements);
  }

  void hand_over(SlotId slot, BatchData& batch) override {
    if (slot == ring_.fetch_slot()) {
      constexpr std::uint64_t kWorthKeeping = 64U << 20U;
      copy_out(batch);
      if (batch.bytes > kWorthKeeping) extents_.drop(slot);
    } else if (can_lease()) {
      batch.lease.emplace(readers_[slot], batch.memory.get());
      leased_.push_back(slot);
    } else {
      copy_out(batch);
      free_.push_back(slot);
    }
  }

  std::shared_ptr<BatchData> lease_early(SlotId slot, const BatchRequest& request,
                                         bool replacements) override {
    const bool clean = std::ranges::all_of(ring_.runs(slot), [](const auto& word) {
      return proto::Run::unpack(word.load()).state == proto::RunState::done;
    });
    if (!clean) return nullptr;
    reclaim();
    const bool marks_end = queue_->stream && ring_.slot(slot).staged.rows == 0;
    if (!can_lease() || marks_end) return nullptr;
    std::shared_ptr<BatchData> batch = read(slot, request, replacements);
    hand_over(slot, *batch);
    return batch;
  }

  void release_memory() override {
    reclaim();
    for (SlotId slot = 0; slot <= ring_.fetch_slot(); ++slot) {
      if (std::ranges::find(leased_, slot) == leased_.end()) extents_.drop(slot);
      if (queue_->stream) extents_.staging().drop(slot);
    }
  }

 private:
  /// Returns whether the slot's lease has ended. If a snapshot may still read the batch, the snapshot keeps
  /// the extent, and the slot gets a new one with its next ticket.
  bool take_back(SlotId slot) {
    SlotReaders& readers = *readers_[slot];
    if (readers.batch.load(std::memory_order_acquire) != nullptr) return false;
    if (readers.snapshots == 0) return true;
    const auto segment = std::make_shared<common::Segment>(common::Fd::copy_of(ring_.segment().fd()));
    const auto release = [segment, extent = extents_.detach(slot), owner = process_id()](void* /*nothing*/) {
      if (process_id() == owner) segment->release(extent);
    };
    readers.detached_extent = std::shared_ptr<void>(nullptr, release);
    readers_[slot] = SlotReaders::make();
    return true;
  }

  /// Leases get half of the ring at most, so a user who keeps batches cannot starve it.
  [[nodiscard]] bool can_lease() const {
    const std::uint32_t capacity = ring_.shape().capacity;
    return leased_.size() < capacity - std::max(1U, capacity / 2);
  }

  const common::Ring& ring_;
  std::shared_ptr<const proto::Opened> queue_;
  common::RingConsumer consumer_;
  common::Extents extents_;
  std::vector<SlotId> free_;
  std::vector<SlotId> leased_;
  std::vector<SlotId> draining_;
  std::vector<std::shared_ptr<SlotReaders>> readers_;
};

}  // namespace

std::unique_ptr<SlotAccess> exclusive_slots(const common::Ring& ring,
                                            std::shared_ptr<const proto::Opened> queue) {
  return std::make_unique<ExclusiveSlots>(ring, std::move(queue));
}

}  // namespace stoker::client

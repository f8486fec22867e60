#include <algorithm>
#include <map>
#include <thread>

#include "client/src/queue/copy_pool.hpp"
#include "client/src/queue/slot_access.hpp"
#include "common/channel.hpp"
#include "common/errors.hpp"
#include "common/ring/futex.hpp"

namespace stoker::client {
namespace {

/// The scheduler may drop this member at any moment, and use its slots again. So all of a batch is copied
/// first, and counts only if the slot's ticket still has the number that the scheduler gave it.
class SharedSlots final : public SlotAccess {
 public:
  SharedSlots(const common::Ring& ring, std::shared_ptr<const proto::Opened> queue, common::Fd scheduler)
      : ring_(ring), queue_(std::move(queue)), scheduler_(std::move(scheduler)), extents_(ring, false) {}

  bool reclaim() override {
    scheduler_.flush();
    return requests_.size() - requests_.count(kFetch) < ring_.shape().capacity;
  }

  RequestHandle post(const BatchRequest& request) override {
    const RequestHandle handle = next_id();
    schedule(handle, handle, request);
    return handle;
  }

  [[nodiscard]] RequestHandle fetch_handle() const override { return kFetch; }
  void post_fetch(const BatchRequest& request) override { schedule(kFetch, next_id(), request); }

  void withdraw(RequestHandle handle, bool /*leased*/) override {
    const auto pending = requests_.extract(handle);
    if (pending && !pending.mapped().copy) scheduler_.send(proto::Release{pending.mapped().id});
  }

  bool filled(RequestHandle handle) override {
    if (!requests_.contains(handle)) return true;
    Pending& pending = requests_.at(handle);
    while (!pending.scheduled && handle_message(scheduler_.try_receive())) continue;
    if (!pending.copy && pending.scheduled && !dropped_ && ready(*pending.scheduled))
      copy_batch(pending, *pending.scheduled);
    return pending.copy.has_value();
  }

  void wait(RequestHandle handle, common::Seconds limit) override {
    const std::optional<proto::BatchScheduled> scheduled = requests_.at(handle).scheduled;
    if (!scheduled) {
      // If the scheduler has died, the supervisor will report that.
      if (!handle_message(scheduler_.receive(limit)) && scheduler_.ended())
        std::this_thread::sleep_for(limit);
      return;
    }
    scheduler_.flush();
    const std::uint32_t seen = ring_.header().batch_futex;
    if (!ready(*scheduled)) common::futex_wait(ring_.header().batch_futex, seen, limit);
  }

  std::vector<std::string> collect(RequestHandle handle) override {
    return requests_.at(handle).copy.value().messages;
  }

  std::shared_ptr<BatchData> read(RequestHandle handle, const BatchRequest& request,
                                  bool replacements) override {
    const Copy& copy = requests_.at(handle).copy.value();
    return read_slot(queue_, request, copy.memory, copy.manifest, replacements);
  }

  void hand_over(RequestHandle handle, BatchData& /*batch*/) override { requests_.erase(handle); }

  [[nodiscard]] std::optional<std::string> dropped() const override { return dropped_; }

 private:
  static constexpr RequestHandle kFetch = 0;

  struct Copy {
    common::Mapping memory;
    proto::Manifest manifest;
    std::vector<std::string> messages;
  };

  struct Pending {
    /// The scheduler knows the request by this. Each fetch has a new one, since an answer may come late.
    std::uint32_t id = 0;
    proto::Ticket ticket;
    std::optional<proto::BatchScheduled> scheduled{};
    std::optional<Copy> copy{};
  };

  std::uint32_t next_id() { return last_id_ = last_id_ % UINT32_MAX + 1; }

  void schedule(RequestHandle handle, std::uint32_t id, const BatchRequest& request) {
    scheduler_.send(proto::ScheduleBatch{id, request, handle == kFetch});
    requests_[handle] = {id, request.ticket};
  }

  /// Returns whether there was a message.
  bool handle_message(const std::optional<common::Received>& received) {
    if (!received) return false;
    if (const auto* dropped = std::get_if<proto::MemberDropped>(&received->message)) dropped_ = dropped->why;
    const auto* scheduled = std::get_if<proto::BatchScheduled>(&received->message);
    if (scheduled == nullptr || scheduled->slot > ring_.fetch_slot()) return true;
    const auto pending = requests_.find(scheduled->slot == ring_.fetch_slot() ? kFetch : scheduled->handle);
    if (pending != requests_.end() && pending->second.id == scheduled->handle)
      pending->second.scheduled = *scheduled;
    return true;
  }

  [[nodiscard]] bool still_ours(const proto::BatchScheduled& scheduled) const {
    return ring_.tickets()[scheduled.slot] == scheduled.number;
  }
  [[nodiscard]] bool ready(const proto::BatchScheduled& scheduled) const {
    return ring_.settled(scheduled.slot) || !still_ours(scheduled);
  }

  void copy_batch(Pending& pending, const proto::BatchScheduled& scheduled) {
    Copy copy{{}, ring_.slot(scheduled.slot).manifest, ring_.messages(scheduled.slot)};
    const std::vector<proto::Field>& fields = queue_->fields;
    const std::uint64_t used = proto::all_fixed(fields)
                                   ? proto::field_offset(fields, fields.size(), pending.ticket)
                                   : copy.manifest.offset + copy.manifest.count * sizeof(proto::Part);
    try {
      const std::span<const std::byte> slot = extents_.of(scheduled.slot).bytes();
      if (still_ours(scheduled))
        copy.memory = copies_.make(slot.first(std::min<std::uint64_t>(used, slot.size())));
    } catch (const proto::BadMessage&) {
      // The copy stays empty, which read refuses.
    }
    // Without the fence, Arm could read the number before it has read all of the batch.
    std::atomic_thread_fence(std::memory_order_acquire);
    if (still_ours(scheduled)) {
      pending.copy = std::move(copy);
      return scheduler_.send(proto::Release{pending.id});
    }
    dropped_ = "fell behind the others";
    while (handle_message(scheduler_.try_receive())) continue;
  }

  const common::Ring& ring_;
  std::shared_ptr<const proto::Opened> queue_;
  common::Channel scheduler_;
  common::Extents extents_;
  CopyPool copies_;
  std::map<RequestHandle, Pending> requests_;
  std::uint32_t last_id_ = 0;
  std::optional<std::string> dropped_;
};

}  // namespace

std::unique_ptr<SlotAccess> shared_slots(const common::Ring& ring, std::shared_ptr<const proto::Opened> queue,
                                         common::Fd scheduler) {
  return std::make_unique<SharedSlots>(ring, std::move(queue), std::move(scheduler));
}

}  // namespace stoker::client

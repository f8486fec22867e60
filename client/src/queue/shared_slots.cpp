#include <algorithm>
#include <map>
#include <thread>

#include "client/src/queue/copies.hpp"
#include "client/src/queue/slots.hpp"
#include "common/channel.hpp"
#include "common/errors.hpp"
#include "common/ring/futex.hpp"

namespace stoker::client {
namespace {

/// The scheduler may drop this member at any moment, and use its slots again. So all of a batch is copied
/// first, and counts only if the slot's ticket still has the number that it was dealt with.
class SharedSlots final : public Slots {
 public:
  SharedSlots(const common::Ring& ring, std::shared_ptr<const proto::Opened> queue, common::Fd scheduler)
      : ring_(ring), queue_(std::move(queue)), scheduler_(std::move(scheduler)), extents_(ring, false) {}

  bool reclaim() override {
    scheduler_.flush();
    return orders_.size() - orders_.count(kFetch) < ring_.shape().capacity;
  }

  Handle post(const BatchRequest& order) override {
    const Handle handle = next_name();
    ask(handle, handle, order);
    return handle;
  }

  [[nodiscard]] Handle fetch_handle() const override { return kFetch; }
  void post_fetch(const BatchRequest& order) override { ask(kFetch, next_name(), order); }

  void withdraw(Handle handle, bool /*leased*/) override {
    const auto wanted = orders_.extract(handle);
    if (wanted && !wanted.mapped().copy) scheduler_.send(proto::Release{wanted.mapped().name});
  }

  bool filled(Handle handle) override {
    if (!orders_.contains(handle)) return true;
    Wanted& wanted = orders_.at(handle);
    while (!wanted.dealt && hear(scheduler_.try_receive())) continue;
    if (!wanted.copy && wanted.dealt && !dropped_ && ready(*wanted.dealt)) take(wanted, *wanted.dealt);
    return wanted.copy.has_value();
  }

  void wait(Handle handle, common::Seconds limit) override {
    const std::optional<proto::BatchScheduled> dealt = orders_.at(handle).dealt;
    if (!dealt) {
      // A scheduler that has died is the supervisor's to report.
      if (!hear(scheduler_.receive(limit)) && scheduler_.ended()) std::this_thread::sleep_for(limit);
      return;
    }
    scheduler_.flush();
    const std::uint32_t bell = ring_.header().batch_futex;
    if (!ready(*dealt)) common::futex_wait(ring_.header().batch_futex, bell, limit);
  }

  std::vector<std::string> collect(Handle handle) override { return orders_.at(handle).copy.value().notes; }

  std::shared_ptr<BatchData> read(Handle handle, const BatchRequest& order, bool replacements) override {
    const Copy& copy = orders_.at(handle).copy.value();
    return read_slot(queue_, order, copy.memory, copy.manifest, replacements);
  }

  void hand_over(Handle handle, BatchData& /*batch*/) override { orders_.erase(handle); }

  [[nodiscard]] std::optional<std::string> dropped() const override { return dropped_; }

 private:
  static constexpr Handle kFetch = 0;

  struct Copy {
    common::Mapping memory;
    proto::Manifest manifest;
    std::vector<std::string> notes;
  };

  struct Wanted {
    std::uint32_t name =
        0;  ///< The scheduler's handle. A fetch's is new each time, since its answer may come late.
    proto::Ticket ticket;
    std::optional<proto::BatchScheduled> dealt{};
    std::optional<Copy> copy{};
  };

  std::uint32_t next_name() { return named_ = named_ % UINT32_MAX + 1; }

  void ask(Handle handle, std::uint32_t name, const BatchRequest& order) {
    scheduler_.send(proto::ScheduleBatch{name, order, handle == kFetch});
    orders_[handle] = {name, order.ticket};
  }

  /// Returns whether there was a message.
  bool hear(const std::optional<common::Received>& received) {
    if (!received) return false;
    if (const auto* dropped = std::get_if<proto::MemberDropped>(&received->message)) dropped_ = dropped->why;
    const auto* dealt = std::get_if<proto::BatchScheduled>(&received->message);
    if (dealt == nullptr || dealt->slot > ring_.fetch_slot()) return true;
    const auto wanted = orders_.find(dealt->slot == ring_.fetch_slot() ? kFetch : dealt->handle);
    if (wanted != orders_.end() && wanted->second.name == dealt->handle) wanted->second.dealt = *dealt;
    return true;
  }

  [[nodiscard]] bool still_ours(const proto::BatchScheduled& dealt) const {
    return ring_.tickets()[dealt.slot] == dealt.number;
  }
  [[nodiscard]] bool ready(const proto::BatchScheduled& dealt) const {
    return ring_.settled(dealt.slot) || !still_ours(dealt);
  }

  void take(Wanted& wanted, const proto::BatchScheduled& dealt) {
    Copy copy{{}, ring_.slot(dealt.slot).manifest, ring_.messages(dealt.slot)};
    const std::vector<proto::Field>& fields = queue_->fields;
    const std::uint64_t used = proto::all_fixed(fields)
                                   ? proto::field_offset(fields, fields.size(), wanted.ticket)
                                   : copy.manifest.offset + copy.manifest.count * sizeof(proto::Part);
    try {
      const std::span<const std::byte> slot = extents_.of(dealt.slot).bytes();
      if (still_ours(dealt))
        copy.memory = copies_.make(slot.first(std::min<std::uint64_t>(used, slot.size())));
    } catch (const proto::BadMessage&) {
      // The copy stays empty, which read refuses.
    }
    std::atomic_thread_fence(std::memory_order_acquire);
    if (still_ours(dealt)) {
      wanted.copy = std::move(copy);
      return scheduler_.send(proto::Release{wanted.name});
    }
    dropped_ = "fell behind the others";
    while (hear(scheduler_.try_receive())) continue;
  }

  const common::Ring& ring_;
  std::shared_ptr<const proto::Opened> queue_;
  common::Channel scheduler_;
  common::Extents extents_;
  Copies copies_;
  std::map<Handle, Wanted> orders_;
  std::uint32_t named_ = 0;
  std::optional<std::string> dropped_;
};

}  // namespace

std::unique_ptr<Slots> shared_slots(const common::Ring& ring, std::shared_ptr<const proto::Opened> queue,
                                    common::Fd scheduler) {
  return std::make_unique<SharedSlots>(ring, std::move(queue), std::move(scheduler));
}

}  // namespace stoker::client

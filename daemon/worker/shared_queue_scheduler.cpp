#include "daemon/worker/shared_queue_scheduler.hpp"

#include <poll.h>

#include <algorithm>
#include <cmath>

#include "common/errors.hpp"

namespace stoker::daemon {
namespace {

using common::Seconds;
using proto::concat;

constexpr int kPollMilliseconds = 50;
/// The scheduler polls a draining slot this often, since workers do not wake it when they finish a withdrawn
/// ticket.
constexpr int kDrainingMilliseconds = 2;
constexpr Seconds kLongestStall(10);

/// Returns whether adding `elapsed` to `total` brings it to `seconds` for the first time.
bool reaches(double seconds, Seconds total, Seconds elapsed) {
  return total.count() < seconds && (total + elapsed).count() >= seconds;
}

bool is_consistent(const proto::BatchRequest& request) {
  return !request.ids.empty() && request.ids.size() == request.ticket.rows &&
         request.payload.size() == request.ticket.payload_bytes;
}

}  // namespace

SharedQueueScheduler::SharedQueueScheduler(const common::Ring& ring, const std::vector<proto::Field>& fields,
                                           const proto::Spec& spec, Reporter& reporter)
    : ring_(ring),
      fields_(fields),
      spec_(spec),
      reporter_(reporter),
      consumer_(ring),
      extents_(ring, false),
      time_(std::chrono::milliseconds(4 * kPollMilliseconds)) {
  for (common::SlotId slot = 0; slot < ring.shape().capacity; ++slot) stream_.free.push_back(slot);
  fetches_.free.push_back(ring.fetch_slot());
  ring.header().awaited_slot = proto::kEverySlot;
}

void SharedQueueScheduler::join(const proto::Join& member, common::Fd socket) {
  const ConsumerId id = member.consumer;
  members_.emplace(id, Member{common::Channel(std::move(socket))});
  if (stream_.entries.size() != stream_.end) return drop(id, "came after the first batch had gone");
  for (auto& [index, entry] : stream_.entries) entry.readers.insert(id);
  share_timeout_ = std::max(share_timeout_, member.share_timeout);
  started_ = ++joined_ >= spec_.share_count || started_;
}

void SharedQueueScheduler::serve_until_readable(int fd) {
  for (std::vector<pollfd> sockets; sockets.empty() || sockets[0].revents == 0;) {
    const Seconds elapsed = time_.advance();
    wait_for_members(elapsed);
    for (SlotPool* pool : {&fetches_, &stream_}) {
      if (pool == &stream_ && !started_) continue;
      watch_for_stall(*pool, elapsed);
      assign_slots(*pool);
    }

    sockets = {{fd, POLLIN, 0}};
    std::vector<ConsumerId> ids;
    for (auto& [id, member] : members_) {
      ids.push_back(id);
      sockets.push_back(
          {member.channel.fd(), static_cast<short>(member.channel.flush() ? POLLIN : POLLIN | POLLOUT), 0});
    }
    const bool draining = !stream_.draining.empty() || !fetches_.draining.empty();
    ::poll(sockets.data(), sockets.size(), draining ? kDrainingMilliseconds : kPollMilliseconds);
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (sockets[i + 1].revents != 0) receive_from(ids[i]);
    }
  }
}

void SharedQueueScheduler::receive_from(ConsumerId id) {
  try {
    while (members_.contains(id)) {
      common::Channel& channel = members_.at(id).channel;
      std::optional<common::Received> received = channel.try_receive();
      if (!received) return channel.ended() ? drop(id, "has left") : void();
      if (const auto* done = std::get_if<proto::Release>(&received->message)) {
        release(id, done->handle);
      } else if (auto* wanted = std::get_if<proto::ScheduleBatch>(&received->message);
                 wanted != nullptr && is_consistent(wanted->request)) {
        schedule(id, *wanted);
      } else {
        throw proto::BadMessage("a message came out of turn");
      }
    }
  } catch (const proto::BadMessage& error) {
    drop(id, concat("was not understood: ", error.what()));
  }
}

void SharedQueueScheduler::schedule(ConsumerId id, proto::ScheduleBatch& wanted) {
  SlotPool& pool = wanted.fetch ? fetches_ : stream_;
  const std::uint64_t index = wanted.fetch ? pool.end : members_.at(id).next++;
  if (index == pool.end) {
    std::set<ConsumerId> readers{id};
    if (!wanted.fetch) {
      for (const auto& [other, member] : members_) readers.insert(other);
    }
    pool.entries.emplace(pool.end++, Entry{std::move(wanted.request), std::move(readers)});
  } else if (pool.entries.at(index).request != wanted.request) {
    return drop(id, "asked for other batches than the rest");
  }
  Entry& entry = pool.entries.at(index);
  entry.handles[id] = wanted.handle;
  if (entry.slot) send_slot(id, entry);
}

void SharedQueueScheduler::release(ConsumerId id, std::optional<std::uint32_t> handle) {
  for (SlotPool* pool : {&stream_, &fetches_}) {
    for (auto& [index, entry] : pool->entries) {
      if (handle && !(entry.handles.contains(id) && entry.handles.at(id) == handle)) continue;
      entry.handles.erase(id);
      entry.readers.erase(id);
      if (handle) return;
    }
  }
}

void SharedQueueScheduler::drop(ConsumerId id, const std::string& why) {
  members_.at(id).channel.send(proto::MemberDropped{why});
  members_.erase(id);
  release(id, std::nullopt);
}

void SharedQueueScheduler::send_slot(ConsumerId id, const Entry& entry) {
  const common::SlotId slot = entry.slot.value();
  members_.at(id).channel.send(proto::BatchScheduled{entry.handles.at(id), slot, ring_.tickets()[slot]});
}

void SharedQueueScheduler::wait_for_members(Seconds elapsed) {
  if (started_ || joined_ == 0) return;
  const auto say = [&](const auto&... rest) {
    reporter_.warn(concat("share \"", spec_.share.value_or(""), "\" has ", joined_, " of the ",
                          spec_.share_count, " loaders that share_count waits for", rest...));
  };
  if (reaches(proto::warning_time(spec_.timeout), waited_for_members_, elapsed))
    say(std::isinf(spec_.timeout) ? ""
                                  : concat("; it starts without the others after ", spec_.timeout, " s"));
  started_ = reaches(spec_.timeout, waited_for_members_, elapsed);
  if (started_) say(", and starts without the others");
  waited_for_members_ += elapsed;
}

void SharedQueueScheduler::watch_for_stall(SlotPool& pool, Seconds elapsed) {
  if (pool.entries.empty()) return;
  // Slots are assigned in sequence, so the oldest entry is the one that all the others wait for.
  Entry& oldest = pool.entries.begin()->second;
  if (!oldest.slot || !ring_.settled(*oldest.slot)) return;
  std::set<ConsumerId> supplied;
  bool starved = false;
  for (const auto& [index, entry] : pool.entries) {
    if (entry.slot) supplied.insert(entry.readers.begin(), entry.readers.end());
    for (const auto& [id, handle] : entry.handles) starved = starved || !supplied.contains(id);
  }
  if (!starved) return;
  ++ring_.header().slow_member_waits;
  const Seconds limit(share_timeout_.value_or(std::min(spec_.timeout / 10, kLongestStall.count())));
  if (const double seconds = proto::warning_time(spec_.timeout);
      std::isinf(limit.count()) && reaches(seconds, oldest.blocking_for, elapsed)) {
    reporter_.warn(concat("share \"", spec_.share.value_or(""), "\" has waited ", seconds,
                          " s for a loader that does not read, and share_timeout sets no limit"));
  }
  oldest.blocking_for += elapsed;
  if (oldest.blocking_for < limit) return;
  while (!oldest.readers.empty()) {
    drop(*oldest.readers.begin(),
         concat("kept the others waiting for ", limit.count(), " s (raise share_timeout to allow longer)"));
  }
}

void SharedQueueScheduler::assign_slots(SlotPool& pool) {
  std::erase_if(pool.entries, [&](const auto& each) {
    const Entry& entry = each.second;
    if (!entry.readers.empty() || !entry.slot) return entry.readers.empty();
    // This changes the slot's ticket number, which shows a dropped member that its copy is invalid.
    consumer_.withdraw(*entry.slot);
    // The fence keeps the slot's next batch from being visible before that change. A member has the matching
    // fence between its copy and its second look at the number.
    std::atomic_thread_fence(std::memory_order_release);
    pool.draining.push_back(*entry.slot);
    return true;
  });
  std::erase_if(pool.draining, [&](common::SlotId slot) {
    if (!ring_.settled(slot)) return false;
    pool.free.push_back(slot);
    return true;
  });
  for (auto& [index, entry] : pool.entries) {
    if (pool.free.empty()) break;
    if (entry.slot) continue;
    try {
      consumer_.post(pool.free.back(), entry.request, fields_, extents_);
    } catch (const common::OutOfMemory& error) {
      while (!entry.readers.empty())
        drop(*entry.readers.begin(), concat("asked for a batch that does not fit: ", error.what()));
      continue;
    }
    entry.slot = pool.free.back();
    pool.free.pop_back();
    consumer_.wake_workers();
    for (const auto& [id, handle] : entry.handles) send_slot(id, entry);
  }
}

}  // namespace stoker::daemon

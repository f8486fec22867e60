#include "daemon/worker/shared_queue_scheduler.hpp"

#include <poll.h>

#include <algorithm>
#include <cmath>

#include "common/errors.hpp"

namespace stoker::daemon {
namespace {

using common::Seconds;
using proto::concat;

constexpr int kLookMilliseconds = 50;
/// Workers do not tell the scheduler when they leave a slot whose ticket was withdrawn.
constexpr int kDrainingMilliseconds = 2;
constexpr Seconds kLongestStall(10);

/// Whether adding `elapsed` to `total` brings it to `seconds` for the first time.
bool passes(double seconds, Seconds total, Seconds elapsed) {
  return total.count() < seconds && (total + elapsed).count() >= seconds;
}

bool is_whole(const proto::BatchRequest& order) {
  return !order.ids.empty() && order.ids.size() == order.ticket.rows &&
         order.payload.size() == order.ticket.payload_bytes;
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
      time_(std::chrono::milliseconds(4 * kLookMilliseconds)) {
  for (common::SlotId slot = 0; slot < ring.shape().capacity; ++slot) stream_.free.push_back(slot);
  fetches_.free.push_back(ring.fetch_slot());
  ring.header().awaited_slot = proto::kEverySlot;
}

void SharedQueueScheduler::join(const proto::Join& member, common::Fd socket) {
  const SeatId seat = member.consumer;
  members_.emplace(seat, Member{common::Channel(std::move(socket))});
  if (stream_.entries.size() != stream_.end) return drop(seat, "came after the first batch had gone");
  for (auto& [index, entry] : stream_.entries) entry.owed.insert(seat);
  share_timeout_ = std::max(share_timeout_, member.share_timeout);
  gate_open_ = ++joined_ >= spec_.share_count || gate_open_;
}

void SharedQueueScheduler::serve_until_readable(int fd) {
  for (std::vector<pollfd> sockets; sockets.empty() || sockets[0].revents == 0;) {
    const Seconds elapsed = time_.advance();
    watch_gate(elapsed);
    for (Line* line : {&fetches_, &stream_}) {
      if (line == &stream_ && !gate_open_) continue;
      watch_for_stall(*line, elapsed);
      deal(*line);
    }

    sockets = {{fd, POLLIN, 0}};
    std::vector<SeatId> seats;
    for (auto& [seat, member] : members_) {
      seats.push_back(seat);
      sockets.push_back(
          {member.channel.fd(), static_cast<short>(member.channel.flush() ? POLLIN : POLLIN | POLLOUT), 0});
    }
    const bool draining = !stream_.draining.empty() || !fetches_.draining.empty();
    ::poll(sockets.data(), sockets.size(), draining ? kDrainingMilliseconds : kLookMilliseconds);
    for (std::size_t i = 0; i < seats.size(); ++i) {
      if (sockets[i + 1].revents != 0) listen_to(seats[i]);
    }
  }
}

void SharedQueueScheduler::listen_to(SeatId seat) {
  try {
    while (members_.contains(seat)) {
      common::Channel& channel = members_.at(seat).channel;
      std::optional<common::Received> received = channel.try_receive();
      if (!received) return channel.ended() ? drop(seat, "has left") : void();
      if (const auto* done = std::get_if<proto::Release>(&received->message)) {
        release(seat, done->handle);
      } else if (auto* wanted = std::get_if<proto::ScheduleBatch>(&received->message);
                 wanted != nullptr && is_whole(wanted->request)) {
        want(seat, *wanted);
      } else {
        throw proto::BadMessage("a message came out of turn");
      }
    }
  } catch (const proto::BadMessage& error) {
    drop(seat, concat("was not understood: ", error.what()));
  }
}

void SharedQueueScheduler::want(SeatId seat, proto::ScheduleBatch& want) {
  Line& line = want.fetch ? fetches_ : stream_;
  const std::uint64_t index = want.fetch ? line.end : members_.at(seat).next++;
  if (index == line.end) {
    std::set<SeatId> owed{seat};
    if (!want.fetch) {
      for (const auto& [other, member] : members_) owed.insert(other);
    }
    line.entries.emplace(line.end++, Entry{std::move(want.request), std::move(owed)});
  } else if (line.entries.at(index).order != want.request) {
    return drop(seat, "asked for other batches than the rest");
  }
  Entry& entry = line.entries.at(index);
  entry.handles[seat] = want.handle;
  if (entry.slot) tell(seat, entry);
}

void SharedQueueScheduler::release(SeatId seat, std::optional<std::uint32_t> handle) {
  for (Line* line : {&stream_, &fetches_}) {
    for (auto& [index, entry] : line->entries) {
      if (handle && !(entry.handles.contains(seat) && entry.handles.at(seat) == handle)) continue;
      entry.handles.erase(seat);
      entry.owed.erase(seat);
      if (handle) return;
    }
  }
}

void SharedQueueScheduler::drop(SeatId seat, const std::string& why) {
  members_.at(seat).channel.send(proto::MemberDropped{why});
  members_.erase(seat);
  release(seat, std::nullopt);
}

void SharedQueueScheduler::tell(SeatId seat, const Entry& entry) {
  const common::SlotId slot = entry.slot.value();
  members_.at(seat).channel.send(proto::BatchScheduled{entry.handles.at(seat), slot, ring_.tickets()[slot]});
}

void SharedQueueScheduler::watch_gate(Seconds elapsed) {
  if (gate_open_ || joined_ == 0) return;
  const auto say = [&](const auto&... rest) {
    reporter_.warn(concat("share \"", spec_.share.value_or(""), "\" has ", joined_, " of the ",
                          spec_.share_count, " loaders that share_count waits for", rest...));
  };
  if (passes(proto::warning_time(spec_.timeout), gate_shut_for_, elapsed))
    say(std::isinf(spec_.timeout) ? ""
                                  : concat("; it starts without the others after ", spec_.timeout, " s"));
  gate_open_ = passes(spec_.timeout, gate_shut_for_, elapsed);
  if (gate_open_) say(", and starts without the others");
  gate_shut_for_ += elapsed;
}

void SharedQueueScheduler::watch_for_stall(Line& line, Seconds elapsed) {
  if (line.entries.empty()) return;
  // Slots are dealt in sequence, so the oldest entry is the one that all the others wait for.
  Entry& oldest = line.entries.begin()->second;
  if (!oldest.slot || !ring_.settled(*oldest.slot)) return;
  std::set<SeatId> supplied;
  bool starved = false;
  for (const auto& [index, entry] : line.entries) {
    if (entry.slot) supplied.insert(entry.owed.begin(), entry.owed.end());
    for (const auto& [seat, handle] : entry.handles) starved = starved || !supplied.contains(seat);
  }
  if (!starved) return;
  ++ring_.header().slow_member_waits;
  const Seconds limit(share_timeout_.value_or(std::min(spec_.timeout / 10, kLongestStall.count())));
  if (const double seconds = proto::warning_time(spec_.timeout);
      std::isinf(limit.count()) && passes(seconds, oldest.in_the_way, elapsed)) {
    reporter_.warn(concat("share \"", spec_.share.value_or(""), "\" has waited ", seconds,
                          " s for a loader that does not read, and share_timeout sets no limit"));
  }
  oldest.in_the_way += elapsed;
  if (oldest.in_the_way < limit) return;
  while (!oldest.owed.empty()) {
    drop(*oldest.owed.begin(),
         concat("kept the others waiting for ", limit.count(), " s (raise share_timeout to allow longer)"));
  }
}

void SharedQueueScheduler::deal(Line& line) {
  std::erase_if(line.entries, [&](const auto& each) {
    const Entry& entry = each.second;
    if (!entry.owed.empty() || !entry.slot) return entry.owed.empty();
    // This changes the slot's number, by which a dropped member knows that its copy is void.
    consumer_.withdraw(*entry.slot);
    line.draining.push_back(*entry.slot);
    return true;
  });
  std::erase_if(line.draining, [&](common::SlotId slot) {
    if (!ring_.settled(slot)) return false;
    line.free.push_back(slot);
    return true;
  });
  for (auto& [index, entry] : line.entries) {
    if (line.free.empty()) break;
    if (entry.slot) continue;
    try {
      consumer_.post(line.free.back(), entry.order, fields_, extents_);
    } catch (const common::OutOfMemory& error) {
      while (!entry.owed.empty())
        drop(*entry.owed.begin(), concat("asked for a batch that does not fit: ", error.what()));
      continue;
    }
    entry.slot = line.free.back();
    line.free.pop_back();
    consumer_.wake_workers();
    for (const auto& [seat, handle] : entry.handles) tell(seat, entry);
  }
}

}  // namespace stoker::daemon

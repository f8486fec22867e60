#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "common/channel.hpp"
#include "common/ring/consumer.hpp"
#include "daemon/reporter.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// The consumer of a shared queue's ring. It runs in the queue's template process. The queue's clients, which
/// are called members, send it the same batch requests in the same sequence. It posts each request once, and
/// frees the slot when every member has copied the batch out. It relies on nothing that members write to the
/// ring, so a member may die at any point.
class SharedQueueScheduler {
 public:
  /// The arguments must outlive the scheduler.
  SharedQueueScheduler(const common::Ring& ring, const std::vector<proto::Field>& fields,
                       const proto::Spec& spec, Reporter& reporter);

  void join(const proto::Join& member, common::Fd socket);
  /// Serves the members until `fd` is readable.
  void serve_until_readable(int fd);

 private:
  using ConsumerId = common::ConsumerId;

  /// One batch that some member has asked for.
  struct Entry {
    proto::BatchRequest request;
    std::set<ConsumerId> readers;                   ///< The members that have not released the batch.
    std::map<ConsumerId, std::uint32_t> handles{};  ///< The handles of the readers that have asked for it.
    std::optional<common::SlotId> slot{};
    /// How long the batch has been ready while some other member had no slot.
    common::Seconds blocking_for{};
  };

  /// A set of slots, and the entries that use them in turn. The stream has one pool, and fetches have
  /// another.
  struct SlotPool {
    /// The entries are numbered in the sequence in which they were first asked for.
    std::map<std::uint64_t, Entry> entries;
    std::uint64_t end = 0;  ///< The number that the next entry gets.
    std::vector<common::SlotId> free;
    std::vector<common::SlotId> draining;  ///< Released slots that a worker may still be writing to.
  };

  struct Member {
    common::Channel channel;
    std::uint64_t next = 0;  ///< The number of the stream's entry that it should ask for next.
  };

  void receive_from(ConsumerId id);
  void schedule(ConsumerId id, proto::ScheduleBatch& wanted);
  /// Releases one of the member's batches, or all of them if there is no handle.
  void release(ConsumerId id, std::optional<std::uint32_t> handle);
  void drop(ConsumerId id, const std::string& why);
  void send_slot(ConsumerId id, const Entry& entry);

  /// Warns if fewer than share_count members have joined, and starts without the rest at the timeout.
  void wait_for_members(common::Seconds elapsed);
  /// Drops the members that have kept the others waiting for longer than share_timeout.
  void watch_for_stall(SlotPool& pool, common::Seconds elapsed);
  /// Frees the slots of the entries that have no readers left, and posts the next entries in them.
  void assign_slots(SlotPool& pool);

  const common::Ring& ring_;
  const std::vector<proto::Field>& fields_;
  const proto::Spec& spec_;
  Reporter& reporter_;
  common::RingConsumer consumer_;
  common::Extents extents_;
  std::map<ConsumerId, Member> members_;
  SlotPool stream_;
  SlotPool fetches_;

  common::ObservedTime time_;
  std::uint32_t joined_ = 0;
  /// Whether the stream's entries are posted. They wait until share_count members have joined.
  bool started_ = false;
  common::Seconds waited_for_members_{};
  std::optional<double> share_timeout_;  ///< The longest share_timeout of any member.
};

}  // namespace stoker::daemon

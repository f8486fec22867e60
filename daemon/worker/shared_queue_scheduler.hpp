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

/// The consumer of a shared queue's ring, in the queue's template process. Members send it their orders,
/// which are the same for all and in the same sequence. It posts each once, and frees the slot when every
/// member has copied the batch out. Members write nothing that it relies on, so any may die at any point.
class SharedQueueScheduler {
 public:
  /// The arguments must outlive it.
  SharedQueueScheduler(const common::Ring& ring, const std::vector<proto::Field>& fields,
                       const proto::Spec& spec, Reporter& reporter);

  void join(const proto::Join& member, common::Fd socket);
  /// Serves the members until `fd` is readable.
  void serve_until_readable(int fd);

 private:
  using SeatId = std::uint32_t;

  struct Entry {
    proto::BatchRequest order;
    std::set<SeatId> owed;                      ///< Those who have not released it.
    std::map<SeatId, std::uint32_t> handles{};  ///< Of those among them who have asked for it.
    std::optional<common::SlotId> slot{};
    common::Seconds in_the_way{};  ///< How long it has been filled while some member lacked a slot.
  };

  /// Entries that take turns in a set of slots: the stream's, or the fetches'.
  struct Line {
    std::map<std::uint64_t, Entry> entries;  ///< By the sequence in which they were first asked for.
    std::uint64_t end = 0;
    std::vector<common::SlotId> free;
    std::vector<common::SlotId> draining;
  };

  struct Member {
    common::Channel channel;
    std::uint64_t next = 0;  ///< The stream's entry that it should ask for next.
  };

  void listen_to(SeatId seat);
  void want(SeatId seat, proto::ScheduleBatch& want);
  /// With no handle, all that the member is owed.
  void release(SeatId seat, std::optional<std::uint32_t> handle);
  void drop(SeatId seat, const std::string& why);
  void tell(SeatId seat, const Entry& entry);

  void watch_gate(common::Seconds elapsed);
  void watch_for_stall(Line& line, common::Seconds elapsed);
  /// Frees the slots of the entries that are owed to nobody, and posts the next entries in them.
  void deal(Line& line);

  const common::Ring& ring_;
  const std::vector<proto::Field>& fields_;
  const proto::Spec& spec_;
  Reporter& reporter_;
  common::RingConsumer consumer_;
  common::Extents extents_;
  std::map<SeatId, Member> members_;
  Line stream_;
  Line fetches_;

  common::ObservedTime time_;
  std::uint32_t joined_ = 0;
  bool gate_open_ = false;  ///< Until share_count members have joined, the stream's entries only gather.
  common::Seconds gate_shut_for_{};
  std::optional<double> share_timeout_;  ///< The longest that any member has asked for.
};

}  // namespace stoker::daemon

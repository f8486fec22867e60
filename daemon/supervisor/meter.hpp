#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/ring/activity.hpp"
#include "proto/status.hpp"

namespace stoker::daemon {

/// A seat's counters at one moment.
struct SeatReading {
  std::uint64_t delivered = 0;
  double waited = 0;  ///< Seconds.
};

/// Where a queue's time goes, in all and over the last few seconds.
class Meter {
 public:
  /// Charges `span` to what a worker was seen at. `state` is the kernel's letter for it.
  void charge(const common::ActivitySnapshot& activity, char state, common::Seconds span);
  /// Takes the consumers' counters, by seat. Their rates are reported as of the last call.
  void record(common::Clock::time_point time, std::vector<SeatReading> seats);

  /// Fills in `seconds`, `fractions` and `ops`.
  void report(proto::QueueStatus& status) const;
  /// Fills in `samples_per_second` and `waiting`.
  void report(std::size_t seat, proto::ConsumerStatus& status) const;

 private:
  struct Profile {
    proto::Stages stages;
    std::map<std::string, double> ops;
  };
  struct Reading {
    common::Clock::time_point time;
    std::vector<SeatReading> seats;
    Profile profile;
  };

  Profile profile_;
  std::deque<Reading> readings_;
};

}  // namespace stoker::daemon

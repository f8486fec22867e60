#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "common/ring/activity.hpp"
#include "proto/status.hpp"

namespace stoker::daemon {

/// A consumer's counters at one moment.
struct ConsumerReading {
  std::uint64_t delivered = 0;
  double waited = 0;  ///< The seconds that it has waited for batches.
};

/// Measures where a queue's time goes, both since it opened and over the last few seconds.
class Meter {
 public:
  /// Adds `span` to the time of the activity that a worker was seen in. `state` is the kernel's letter for
  /// the worker's state.
  void charge(const common::ActivitySnapshot& activity, char state, common::Seconds span);
  /// Adds `span` to the time of the Python function that a worker has named.
  void charge_function(const std::string& name, common::Seconds span);
  /// Records the consumers' counters, which are indexed by consumer id. Rates are reported as of the last
  /// call.
  void record(common::Clock::time_point time, std::vector<ConsumerReading> consumers);

  /// Fills in `seconds`, `fractions`, `ops` and `functions`.
  void report(proto::QueueStatus& status) const;
  /// Fills in `samples_per_second` and `waiting`.
  void report(std::size_t consumer, proto::ConsumerStatus& status) const;

 private:
  struct Profile {
    proto::Stages stages;
    std::map<std::string, double> ops;
    std::map<std::string, double> functions;
  };
  struct Reading {
    common::Clock::time_point time;
    std::vector<ConsumerReading> consumers;
    Profile profile;
  };

  Profile profile_;
  std::deque<Reading> readings_;
};

}  // namespace stoker::daemon

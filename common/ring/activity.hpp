#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/ring_layout.hpp"

namespace stoker::common {

/// Something that a worker spends time on, such as decoding or one op. Entering an activity is one store and
/// reads no clock, because the supervisor samples the worker's record to measure the time. Only the thread
/// that fills batches may use this class.
class Activity {
 public:
  /// Makes the idle activity, in which a worker waits for a ticket.
  Activity() = default;
  /// Makes an activity of a stage. Once the worker's record has no room for more names, a new activity is
  /// shown by its stage alone.
  explicit Activity(proto::Stage stage, std::string_view name = {});

  /// Makes this process report its activities in the record. That includes activities which were made before
  /// a fork.
  static void report_in(proto::WorkerRecord& record);

  /// Tells the supervisor that this worker has not stalled. Call it during a wait that has a deadline of its
  /// own.
  static void heartbeat();

  /// Shows the name of the Python function that the worker is in. One other thread may call this.
  static void show_function(std::string_view name);

  void enter() const { current_->store(word_, std::memory_order_relaxed); }

  /// Restores, when it is destroyed, the activity that was current when it was made.
  class Guard {
   public:
    Guard() = default;
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;
    ~Guard() { current_->store(before_, std::memory_order_relaxed); }

   private:
    std::uint32_t before_ = current_->load(std::memory_order_relaxed);
  };

 private:
  static inline std::atomic<std::uint32_t> unreported_;
  static inline std::atomic<std::uint32_t>* current_ = &unreported_;

  std::uint32_t word_ = 0;
};

/// A worker's activity, as another process reads it from the worker's record.
struct ActivitySnapshot {
  proto::Stage stage = proto::Stage::idle;
  std::string name{};

  bool operator==(const ActivitySnapshot&) const = default;
};

ActivitySnapshot activity_of(const proto::WorkerRecord& record);

}  // namespace stoker::common

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/ring_layout.hpp"

namespace stoker::common {

/// Something that a worker spends time on. Entering it is one store and reads no clock: the supervisor
/// looks in from time to time, and counts what it finds. For a process's one compute thread.
class Activity {
 public:
  /// Waiting for a ticket.
  Activity() = default;
  /// Past the number of names that a worker's record holds, it has only its stage.
  explicit Activity(proto::Stage stage, std::string_view name = {});

  /// From now on this process's activities show in the record, those made before a fork included.
  static void show_in(proto::WorkerRecord& record);

  /// Tells the supervisor that this worker is not stalled, in a wait that has a deadline of its own.
  static void heartbeat();

  void enter() const { shown_->store(word_, std::memory_order_relaxed); }

  /// Goes back, at its end, to the activity that it began in.
  class Detour {
   public:
    Detour() = default;
    Detour(const Detour&) = delete;
    Detour& operator=(const Detour&) = delete;
    ~Detour() { shown_->store(before_, std::memory_order_relaxed); }

   private:
    std::uint32_t before_ = shown_->load(std::memory_order_relaxed);
  };

 private:
  static inline proto::Word<std::uint32_t> nowhere_;
  static inline proto::Word<std::uint32_t>* shown_ = &nowhere_;

  std::uint32_t word_ = 0;
};

/// An activity as another process sees it.
struct SeenActivity {
  proto::Stage stage = proto::Stage::idle;
  std::string name{};

  bool operator==(const SeenActivity&) const = default;
};

SeenActivity activity_of(const proto::WorkerRecord& record);

}  // namespace stoker::common

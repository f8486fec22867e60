#pragma once

// Tests kill a process at each step of the ring's protocol, to show that a death there does no harm.
// STOKER_CRASH_AT names a crash point. A process that reaches it tries to remove the file that
// STOKER_CRASH_FILE names, and kills itself with SIGKILL if that succeeds. So a test arms one crash at a time
// by creating the file.

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

namespace stoker::common {

enum class CrashPoint : std::uint8_t {
  none,
  // The consumer reaches these points.
  ticket_written,
  runs_opened,
  ticket_posted,
  ticket_withdrawn,
  slot_collected,
  // A worker reaches these points.
  run_claimed,
  sample_begun,
  extent_reserved,
  extent_replaced,
  run_filled,
  run_published,
  // The supervisor reaches this point.
  run_reopened,
};

inline constexpr std::array<std::string_view, 13> kCrashPointNames{
    "none",           "ticket_written", "runs_opened",  "ticket_posted",   "ticket_withdrawn",
    "slot_collected", "run_claimed",    "sample_begun", "extent_reserved", "extent_replaced",
    "run_filled",     "run_published",  "run_reopened"};

inline std::atomic<CrashPoint> chosen_crash_point = CrashPoint::none;

/// Sets chosen_crash_point from STOKER_CRASH_AT.
void choose_crash_point();
void crash_if_armed();

inline void maybe_crash_at(CrashPoint point) {
  if (point == chosen_crash_point.load(std::memory_order_relaxed)) crash_if_armed();
}

}  // namespace stoker::common

#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "tests/soak/streams.hpp"

namespace stoker::soak {

/// The errors that faults cause by design. A reader resumes after these, and fails on any other.
enum class ExpectedError : std::uint8_t { sample_lost_twice, daemon_stopped, lost_while_opening };
inline constexpr std::array<std::string_view, 3> kExpectedErrorNames{
    "a sample lost its worker twice", "the daemon was silent past the timeout", "a first open was killed"};

/// A saved state, and the batch that must follow it.
struct Checkpoint {
  std::uint64_t epoch = 0;
  std::uint64_t step = 0;
  std::array<char, 1024> state{};  ///< It is empty before the first checkpoint.
};

/// A reader's progress, in memory that it shares with the main process so that it outlives the reader. Only
/// the reader writes it.
struct Journal {
  std::atomic<std::uint64_t> batches;
  std::array<std::atomic<std::uint64_t>, kExpectedErrorNames.size()> expected_errors;
  /// A new checkpoint is written beside the latest, so that a death leaves one whole.
  std::array<Checkpoint, 2> checkpoints;
  std::atomic<std::uint32_t> latest;
};

/// Reads from the journal's checkpoint on, as a trainer would, until the process is killed. Throws at the
/// first batch that differs from the undisturbed run's, or at an unexpected error.
[[noreturn]] void read_for_ever(const Stream& stream, Journal& journal, std::uint64_t seed);

}  // namespace stoker::soak

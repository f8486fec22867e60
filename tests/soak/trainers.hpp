#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "common/clock.hpp"
#include "tests/system/harness.hpp"

namespace stoker::soak {

/// Starts the programs that read loaders as a trainer would, and compare each batch with an undisturbed
/// run's.
///
/// Each has a *journal*, a file that outlives it. Its first 8 bytes count the batches that have been
/// compared, and the rest is the trainer's own. A trainer resumes from its last saved state, and exits at the
/// first wrong batch. It appends a line to the sandbox's file `events` for each event that is worth counting.
class Trainers {
 public:
  virtual ~Trainers() = default;

  /// Returns the name of each trainer's loader.
  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
  /// Starts a trainer as a child of this process, and returns its pid.
  virtual int start(std::size_t trainer, const std::filesystem::path& journal, std::uint64_t seed) = 0;
  /// Returns whether a trainer goes on after SIGINT, and saves its state and exits after SIGTERM.
  [[nodiscard]] virtual bool handle_signals() const = 0;
  /// Returns by how many bytes a trainer's memory may grow without a leak.
  [[nodiscard]] virtual std::uint64_t memory_slack() const = 0;
  /// Returns by how many the descriptors of a trainer or of the daemon may vary without a leak.
  [[nodiscard]] virtual std::uint64_t descriptor_slack() const = 0;
};

inline constexpr std::size_t kJournalBytes = 4096;
/// Every loader has this timeout.
inline constexpr common::Seconds kTimeout(1);

#ifdef __SANITIZE_ADDRESS__
/// ASan keeps freed memory from being used again.
inline constexpr std::uint64_t kMemorySlack = UINT32_MAX;
#else
/// A C++ process may grow by this much without a leak, since its heap's high-water mark depends on timing.
inline constexpr std::uint64_t kMemorySlack = 512U << 10U;
#endif

/// Returns trainers that use the C++ client.
std::unique_ptr<Trainers> native_trainers(const test::Sandbox& sandbox);

/// Returns the trainers that `command` forks. python/launcher.py describes what it must do.
std::unique_ptr<Trainers> python_trainers(const test::Sandbox& sandbox, std::vector<std::string> command);

}  // namespace stoker::soak

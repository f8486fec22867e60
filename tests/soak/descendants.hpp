#pragma once

// The soak's main process is a subreaper, so every process of a run stays its descendant. It never signals
// any other process.

#include <cstdint>
#include <string>
#include <vector>

#include "common/fd.hpp"

namespace stoker::soak {

/// A living descendant of this process. It holds a pidfd, so a signal cannot reach a process that
/// reuses the pid.
class Descendant {
 public:
  Descendant(int pid, std::string name, bool child, common::Fd handle)
      : pid_(pid), name_(std::move(name)), child_(child), handle_(std::move(handle)) {}

  [[nodiscard]] int pid() const { return pid_; }
  /// Returns the name that ps shows.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_daemon() const { return child_ && name_ == "stokerd"; }
  /// Sends the signal. Returns false if the process has gone.
  bool signal(int number) const;

 private:
  int pid_;
  std::string name_;
  bool child_;
  common::Fd handle_;
};

/// Makes this process the parent of its orphaned descendants. The destructor kills all that remain.
class Subreaper {
 public:
  Subreaper();
  Subreaper(const Subreaper&) = delete;
  Subreaper& operator=(const Subreaper&) = delete;
  ~Subreaper();
};

/// Returns the living descendants. It also reaps the dead children, except those in `keep`,
/// which have other owners.
std::vector<Descendant> descendants(const std::vector<int>& keep);

/// The resources that a process holds at one moment.
struct Footprint {
  std::uint64_t descriptors = 0;
  std::uint64_t ring_mappings = 0;
  std::uint64_t memory = 0;  ///< Its private resident memory, in bytes.
};

Footprint footprint_of(int pid);

}  // namespace stoker::soak

#pragma once

#include <cstddef>
#include <vector>

namespace stoker::daemon {

/// Remembers which of a source's many files or inner sources were read, so that Source::confirm_reads checks
/// only those.
class PartsRead {
 public:
  explicit PartsRead(std::size_t parts) : noted_(parts) {}

  void note(std::size_t part) {
    if (noted_[part]) return;
    noted_[part] = true;
    parts_.push_back(part);
  }

  /// Returns whether `confirm_part` is true for each part that was noted, and forgets them.
  template <class Confirm>
  bool confirm(const Confirm& confirm_part) {
    bool all = true;
    for (; !parts_.empty(); parts_.pop_back()) {
      all = confirm_part(parts_.back()) && all;
      noted_[parts_.back()] = false;
    }
    return all;
  }

 private:
  std::vector<bool> noted_;
  std::vector<std::size_t> parts_;
};

}  // namespace stoker::daemon

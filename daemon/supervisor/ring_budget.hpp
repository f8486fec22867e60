#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace stoker::daemon {

/// Enforces --max-ring-memory, which caps the total memory of all the daemon's rings.
class RingBudget {
 public:
  /// Records the memory that one ring uses. The destructor returns it to the budget.
  class Account {
   public:
    explicit Account(RingBudget& budget) : budget_(budget) {}
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account() { set(0); }

    void set(std::uint64_t bytes) {
      budget_.used_ += bytes - bytes_;
      bytes_ = bytes;
    }
    /// Returns the most that this ring may use, given what the other rings use now.
    [[nodiscard]] std::uint64_t allowance() const {
      return budget_.cap_ ? *budget_.cap_ - std::min(*budget_.cap_, budget_.used_ - bytes_) : UINT64_MAX;
    }

   private:
    RingBudget& budget_;
    std::uint64_t bytes_ = 0;
  };

  explicit RingBudget(std::optional<std::uint64_t> cap) : cap_(cap) {}

 private:
  std::optional<std::uint64_t> cap_;
  std::uint64_t used_ = 0;
};

}  // namespace stoker::daemon

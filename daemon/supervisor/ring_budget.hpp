#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace stoker::daemon {

/// The daemon's cap on the memory of all its rings together.
class RingBudget {
 public:
  /// One ring's part of it, which is given back at its end.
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
    /// The most that this ring may have, beside what the others have now.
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

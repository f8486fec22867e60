#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "common/random.hpp"

namespace stoker::common {

/// A shuffle of 0..count-1, chosen by a key, that can be evaluated at any index in constant time and memory.
/// It is a Feistel network on a grid just larger than `count`, applied repeatedly until the result is below
/// `count`. The stream for a seed depends on this algorithm, so it must never change.
class Permutation {
 public:
  /// `count` is at most 2^62.
  Permutation(std::uint64_t count, std::uint64_t key) : count_(count) {
    // A network on a tiny grid mixes badly, so a small count uses a larger grid.
    constexpr std::uint64_t kLeastSide = 16;
    rows_ = std::max(kLeastSide, static_cast<std::uint64_t>(std::sqrt(static_cast<double>(count))));
    columns_ = std::max(kLeastSide, (count + rows_ - 1) / rows_);
    for (std::size_t round = 0; round < keys_.size(); ++round) keys_[round] = derive(key, round);
  }

  std::uint64_t operator()(std::uint64_t index) const {
    std::uint64_t row = index / columns_;
    std::uint64_t column = index % columns_;
    do {
      for (std::size_t round = 0; round < keys_.size(); round += 2) {
        row = shift(row, rows_, column + keys_[round]);
        column = shift(column, columns_, row + keys_[round + 1]);
      }
      index = row * columns_ + column;
    } while (index >= count_);
    return index;
  }

 private:
  static std::uint64_t shift(std::uint64_t value, std::uint64_t modulus, std::uint64_t salt) {
    value += (scramble(salt) >> 32U) * modulus >> 32U;
    return std::min(value, value - modulus);
  }

  std::uint64_t count_;
  std::uint64_t rows_;
  std::uint64_t columns_;
  std::array<std::uint64_t, 6> keys_{};
};

}  // namespace stoker::common

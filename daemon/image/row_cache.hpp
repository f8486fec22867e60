#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {

/// The rows that the horizontal pass made last, so that the vertical pass finds them in the CPU's cache.
template <class T>
class RowCache {
 public:
  /// Forgets all rows. Any `together` neighbouring rows can then be held at once.
  void reset(std::int64_t together, std::int64_t row_size) {
    held_.assign(std::bit_ceil(static_cast<std::uint64_t>(together)), -1);
    row_size_ = row_size;
    rows_ = memory_.room<T>(std::ssize(held_) * row_size);
  }

  /// Calls `make(row)` unless row `y` is held.
  template <class Make>
  const T* get(std::int64_t y, const Make& make) {
    const std::int64_t place = y & (std::ssize(held_) - 1);
    T* row = rows_ + place * row_size_;
    if (held_[place] != y) make(row);
    held_[place] = y;
    return row;
  }

 private:
  Scratch memory_;
  T* rows_ = nullptr;
  std::int64_t row_size_ = 0;
  std::vector<std::int64_t> held_;
};

}  // namespace stoker::daemon

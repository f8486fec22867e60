#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"

namespace stoker::daemon {

/// Holds the latest rows of the horizontal pass, so that the vertical pass finds them in the CPU's cache.
template <class T>
class RowCache {
 public:
  /// Forgets all rows. Any `window` consecutive rows can then be held at once.
  void reset(std::int64_t window, std::int64_t row_size) {
    row_numbers_.assign(std::bit_ceil(static_cast<std::uint64_t>(window)), -1);
    row_size_ = row_size;
    rows_ = memory_.room<T>(std::ssize(row_numbers_) * row_size);
  }

  /// Returns row `y`. If it is not in the cache, `make(row)` is called to fill it.
  template <class Make>
  const T* get(std::int64_t y, const Make& make) {
    const std::int64_t index = y & (std::ssize(row_numbers_) - 1);
    T* row = rows_ + index * row_size_;
    if (row_numbers_[index] != y) make(row);
    row_numbers_[index] = y;
    return row;
  }

 private:
  Scratch memory_;
  T* rows_ = nullptr;
  std::int64_t row_size_ = 0;
  std::vector<std::int64_t> row_numbers_;
};

}  // namespace stoker::daemon

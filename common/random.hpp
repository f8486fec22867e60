#pragma once

#include <cstdint>
#include <string_view>

// The stream for a seed depends on these functions, so their results must never change.

namespace stoker::common {

inline constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

/// SplitMix64's finaliser, which is a bijection in which every input bit affects every output bit.
constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ x >> 30U) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27U) * 0x94d049bb133111eb;
  return x ^ x >> 31U;
}

/// Returns a new key that depends on `key` and `value`.
constexpr std::uint64_t derive(std::uint64_t key, std::uint64_t value) {
  return scramble(scramble(key + kGoldenRatio) + value);
}

constexpr std::uint64_t derive(std::uint64_t key, std::string_view name) {
  for (const char c : name) key = derive(key, static_cast<unsigned char>(c));
  return key;
}

/// A counter-based random generator. Its nth draw depends only on the key and on n.
class Draws {
 public:
  explicit constexpr Draws(std::uint64_t key) : counter_(key) {}

  constexpr std::uint64_t bits() { return scramble(counter_ += kGoldenRatio); }
  /// Returns a number in [0, 1).
  constexpr double uniform() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }
  constexpr double uniform(double low, double high) { return low + (high - low) * uniform(); }
  /// Returns a whole number in [0, count).
  constexpr std::uint64_t below(std::uint64_t count) {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(bits()) * count >> 64U);
  }

 private:
  std::uint64_t counter_;
};

}  // namespace stoker::common

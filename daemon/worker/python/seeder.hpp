#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <vector>

namespace stoker::daemon {

/// Seeds the global generators for each sample. Python's and NumPy's own seeding takes some 20 µs, more
/// than a light sample does, so this writes their Mersenne Twisters' states directly.
class Seeder {
 public:
  /// `python` is the address of a `{int index; uint32 words[624];}`, and `numpy` is that of a
  /// `{uint32 words[624]; int index;}`. An address of 0 leaves that generator out. `reset` clears the normal
  /// variate that either may have kept from its last draw. Each of `others` is called with a seed.
  Seeder(std::uintptr_t python, std::uintptr_t numpy, nanobind::object reset, const nanobind::list& others);

  void seed(std::uint64_t key) const;

 private:
  struct Twister {
    std::byte* words;
    int* index;
  };

  std::vector<Twister> twisters_;
  nanobind::object reset_;
  nanobind::list others_;
};

}  // namespace stoker::daemon

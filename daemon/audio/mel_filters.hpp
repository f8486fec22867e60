#pragma once

#include <cstdint>
#include <vector>

namespace stoker::daemon {

/// The weights with which one mel band sums neighbouring bins of a power spectrum.
struct MelFilter {
  std::int64_t first_bin = 0;
  std::vector<double> weights;  ///< It is empty if the band lies between two bins.
};

/// Returns triangular filters of equal area, which are evenly spaced on Slaney's mel scale from 0 Hz to half
/// the rate.
std::vector<MelFilter> make_mel_filters(std::int64_t bands, std::int64_t fft_size, std::int64_t rate);

}  // namespace stoker::daemon

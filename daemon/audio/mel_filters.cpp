#include "daemon/audio/mel_filters.hpp"

#include <algorithm>
#include <cmath>

namespace stoker::daemon {
namespace {

// Slaney's scale is linear up to a knee. Above it, the frequency grows 6.4 times in every 27 mels.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMels = 15;

double growth_per_mel() { return std::log(6.4) / 27; }

double to_mels(double hertz) {
  if (hertz < kKneeHertz) return hertz * kKneeMels / kKneeHertz;
  return kKneeMels + std::log(hertz / kKneeHertz) / growth_per_mel();
}

double to_hertz(double mels) {
  if (mels < kKneeMels) return mels * kKneeHertz / kKneeMels;
  return kKneeHertz * std::exp((mels - kKneeMels) * growth_per_mel());
}

}  // namespace

std::vector<MelFilter> make_mel_filters(std::int64_t bands, std::int64_t fft_size, std::int64_t rate) {
  const double spacing = to_mels(static_cast<double>(rate) / 2) / static_cast<double>(bands + 1);
  const double bin_hertz = static_cast<double>(rate) / static_cast<double>(fft_size);
  const auto corner = [&](std::int64_t index) { return to_hertz(static_cast<double>(index) * spacing); };
  std::vector<MelFilter> filters;
  for (std::int64_t band = 0; band < bands; ++band) {
    const double low = corner(band);
    const double peak = corner(band + 1);
    const double high = corner(band + 2);
    MelFilter& filter = filters.emplace_back();
    filter.first_bin = static_cast<std::int64_t>(low / bin_hertz) + 1;
    for (std::int64_t bin = filter.first_bin; bin <= fft_size / 2; ++bin) {
      const double hertz = static_cast<double>(bin) * bin_hertz;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      if (hertz >= high) break;
      filter.weights.push_back(height * 2 / (high - low));
    }
  }
  return filters;
}

}  // namespace stoker::daemon

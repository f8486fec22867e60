// KISS FFT is a template over its type of number. Here that type is a vector with one frame in each lane, so
// one transform serves several frames. Lanes never mix and no operation is fused, so the number of lanes
// changes no result.

#include "daemon/audio/mel_kernels.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <utility>

#define STOKER_WIDE_VECTORS
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/audio/mel_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

// Like std::complex, this part is compiled for the oldest CPU, so that the one can be inlined into the other.
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

constexpr std::int64_t kLanes = std::max<std::int64_t>(HWY_MAX_BYTES / sizeof(double), 2);
static_assert(kMelFramesAtOnce % (2 * kLanes) == 0);
using Doubles [[gnu::vector_size(kLanes * sizeof(double))]] = double;

/// A vector that behaves as a number. It has doubles because the transform's rounding errors are relative to
/// the loudest bin, and a logarithm shows bins that are 80 dB below that.
struct alignas(sizeof(Doubles)) Lanes {
  // NOLINTBEGIN(google-explicit-constructor, modernize-use-equals-default)
  Lanes(double each = 0) : values(each - Doubles{}) {}
  explicit Lanes(const Doubles& all) : values(all) {}
  /// Instruction sets differ in how they pass a vector, but all pass a class with such a constructor in
  /// memory.
  Lanes(const Lanes& other) : values(other.values) {}
  Lanes& operator=(const Lanes&) = default;
  /// The angles of the twiddle factors are the same in all lanes, and reach std::cos and the like through
  /// this.
  operator double() const { return values[0]; }
  // NOLINTEND(google-explicit-constructor, modernize-use-equals-default)

  Lanes operator-() const { return Lanes(-values); }
  Lanes operator+(const Lanes& other) const { return Lanes(values + other.values); }
  Lanes operator-(const Lanes& other) const { return Lanes(values - other.values); }
  Lanes operator*(const Lanes& other) const { return Lanes(values * other.values); }
  Lanes operator*(double factor) const { return Lanes(values * factor); }
  Lanes& operator+=(const Lanes& other) { return *this = *this + other; }
  Lanes& operator-=(const Lanes& other) { return *this = *this - other; }
  Lanes& operator*=(const Lanes& other) { return *this = *this * other; }

  Doubles values;
};

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

// The template is defined again for each instruction set. The headers that it needs are included above.
#undef KISSFFT_CLASS_HH
#include <kissfft.hh>

/// Transforms two real frames in each lane, as the real and the imaginary part of one signal.
class MelKernel {
 public:
  MelKernel(const std::vector<double>& window, std::int64_t hop, const std::vector<MelFilter>& filters)
      : window_(window),
        hop_(hop),
        filters_(filters),
        fft_(window.size(), false),
        windowed_(window.size()),
        spectrum_(window.size()),
        even_powers_(window.size() / 2 + 1),
        odd_powers_(even_powers_.size()) {}

  void operator()(const float* signal, std::int64_t frames, const SpectrogramView& out) {
    for (std::int64_t first = 0; first < frames; first += 2 * kLanes) {
      apply_window(signal + first * hop_, std::make_integer_sequence<std::int64_t, kLanes>());
      fft_.transform(windowed_.data(), spectrum_.data());
      separate_powers();
      sum_bands(std::min(2 * kLanes, frames - first),
                {out.values + first * out.frame_stride, out.frame_stride, out.band_stride});
    }
  }

 private:
  template <std::int64_t... Lane>
  void apply_window(const float* signal, std::integer_sequence<std::int64_t, Lane...> /*lanes*/) {
    using Floats [[gnu::vector_size(kLanes * sizeof(float))]] = float;
    const std::int64_t hop = hop_;
    for (std::size_t i = 0; i < window_.size(); ++i) {
      const float* at = signal + i;
      const Doubles even = __builtin_convertvector(Floats{at[2 * Lane * hop]...}, Doubles);
      const Doubles odd = __builtin_convertvector(Floats{at[(2 * Lane + 1) * hop]...}, Doubles);
      windowed_[i] = {Lanes(even * window_[i]), Lanes(odd * window_[i])};
    }
  }

  /// A real signal's spectrum mirrors itself, so each bin and its mirror image give both frames' values.
  void separate_powers() {
    for (std::size_t bin = 0; bin < even_powers_.size(); ++bin) {
      const std::complex<Lanes>& own = spectrum_[bin];
      const std::complex<Lanes>& mirror = spectrum_[bin == 0 ? 0 : spectrum_.size() - bin];
      even_powers_[bin] = power_of_half(own.real() + mirror.real(), own.imag() - mirror.imag());
      odd_powers_[bin] = power_of_half(own.imag() + mirror.imag(), own.real() - mirror.real());
    }
  }

  static Lanes power_of_half(const Lanes& real, const Lanes& imaginary) {
    return (real * real + imaginary * imaginary) * 0.25;
  }

  void sum_bands(std::int64_t frames, SpectrogramView out) const {
    for (const MelFilter& filter : filters_) {
      Doubles even{};
      Doubles odd{};
      auto bin = static_cast<std::size_t>(filter.first_bin);
      for (const double weight : filter.weights) {
        even += even_powers_[bin].values * weight;
        odd += odd_powers_[bin++].values * weight;
      }
      for (std::int64_t frame = 0; frame < 2 * kLanes; ++frame) {
        if (frame < frames)
          out.values[frame * out.frame_stride] = static_cast<float>((frame % 2 == 0 ? even : odd)[frame / 2]);
      }
      out.values += out.band_stride;
    }
  }

  std::vector<double> window_;
  std::int64_t hop_;
  std::vector<MelFilter> filters_;
  kissfft<Lanes> fft_;
  std::vector<std::complex<Lanes>> windowed_;
  std::vector<std::complex<Lanes>> spectrum_;
  std::vector<Lanes> even_powers_;
  std::vector<Lanes> odd_powers_;
};

MelPowers make_kernel(const std::vector<double>& window, std::int64_t hop,
                      const std::vector<MelFilter>& filters) {
  return MelKernel(window, hop, filters);
}

/// Compares the values' bits without their signs. Those have the same order as the magnitudes, and a loop
/// over integers vectorises.
float magnitude(std::span<const float> values) {
  std::int32_t greatest = 0;
  for (const float value : values)
    greatest = std::max(greatest, std::bit_cast<std::int32_t>(value) & INT32_MAX);
  return std::bit_cast<float>(greatest);
}

/// The C library's logarithm depends on the CPU, and does not vectorise.
void logarithms(std::span<float> values, float floor) {
  constexpr int kFractionBits = 23;
  constexpr auto kHalfRootTwo = std::bit_cast<std::int32_t>(std::numbers::sqrt2_v<float> / 2);
  for (float& value : values) {
    // The value is split into a power of two and a factor from 0.7 to 1.4, for which the series is short.
    const auto bits = std::bit_cast<std::int32_t>(value > floor ? value : floor);
    const std::int32_t exponent = (bits - kHalfRootTwo) >> kFractionBits;
    const auto factor = std::bit_cast<float>(bits - exponent * (1 << kFractionBits));
    const float ratio = (factor - 1) / (factor + 1);
    const float square = ratio * ratio;
    const float series = 2 + square * (2.0F / 3 + square * (2.0F / 5 + square * (2.0F / 7)));
    value = static_cast<float>(exponent) * std::numbers::ln2_v<float> + ratio * series;
  }
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(make_kernel);
HWY_EXPORT(logarithms);
HWY_EXPORT(magnitude);

MelPowers make_mel_powers(const std::vector<double>& window, std::int64_t hop,
                          const std::vector<MelFilter>& filters) {
  return HWY_DYNAMIC_DISPATCH(make_kernel)(window, hop, filters);
}

void take_logarithms(std::span<float> values, float floor) {
  HWY_DYNAMIC_DISPATCH(logarithms)(values, floor);
}

float greatest_magnitude(std::span<const float> values) { return HWY_DYNAMIC_DISPATCH(magnitude)(values); }

}  // namespace stoker::daemon::kernels
#endif

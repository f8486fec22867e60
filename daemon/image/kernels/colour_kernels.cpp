#include "daemon/image/kernels/colour_kernels.hpp"

#include <array>
#include <cmath>

#include "daemon/image/value_map.hpp"

#define STOKER_WIDE_VECTORS
#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/image/kernels/colour_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "daemon/image/kernels/vector_helpers.hpp"

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::kernels::HWY_NAMESPACE {
namespace {

void grey_row(const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
  for (std::int64_t x = 0; x < width; x += kLanes) {
    const Ints pixels = load_words(kI32, in + x * kRgba8Bytes);
    const Ints red = hn::Mul(byte_of<0>(pixels), hn::Set(kI32, 19595));
    const Ints green = hn::Mul(byte_of<1>(pixels), hn::Set(kI32, 38470));
    const Ints blue = hn::Mul(byte_of<2>(pixels), hn::Set(kI32, 7471));
    const Ints luma = hn::ShiftRight<16>(hn::Add(hn::Add(red, green), hn::Add(blue, hn::Set(kI32, 0x8000))));
    hn::StoreU(hn::DemoteTo(kQuarterU8, luma), kQuarterU8, out + x);
  }
}

template <int kByte>
HWY_INLINE Ints blend_byte(Ints first, Ints second, Floats amount) {
  const Floats from = hn::ConvertTo(kF32, byte_of<kByte>(first));
  const Floats to = hn::ConvertTo(kF32, byte_of<kByte>(second));
  return truncate_to_level(hn::Add(from, hn::Mul(amount, hn::Sub(to, from))));
}

void blend_row(const std::uint8_t* first, const std::uint8_t* second, std::int64_t bytes, float amount,
               std::uint8_t* out) {
  const Floats by = hn::Set(kF32, amount);
  for (std::int64_t i = 0; i < bytes; i += kVectorBytes) {
    const Ints a = load_words(kI32, first + i);
    const Ints b = load_words(kI32, second + i);
    store_words(join_bytes(blend_byte<0>(a, b, by), blend_byte<1>(a, b, by), blend_byte<2>(a, b, by),
                           blend_byte<3>(a, b, by)),
                out + i);
  }
}

// Pillow's conversions for HSV mix floats and doubles, which decides the result wherever it lies at the edge
// of a level. The tests compare these two with Pillow for all 2^24 colours.

/// Returns the values times 255 with their fractions dropped, as if the product were exact.
HWY_INLINE Ints exact_level(Floats fraction) {
  const Floats scaled = hn::Mul(fraction, hn::Set(kF32, 256));
  const Ints nearest = hn::ConvertTo(kI32, hn::Sub(scaled, fraction));
  // The difference above may have been rounded up to a whole number. This one is exact.
  const auto too_high = hn::Lt(hn::Sub(scaled, hn::ConvertTo(kF32, nearest)), fraction);
  return hn::Add(nearest, hn::BitCast(kI32, hn::VecFromMask(kF32, too_high)));
}

/// Returns 1 + sixths / 6 for a negative number of sixths, with a single rounding.
HWY_INLINE Floats wrap_around(Floats sixths) {
  const Floats six = hn::Set(kF32, 6);
  const Floats rough = hn::Mul(hn::Add(sixths, six), hn::Set(kF32, 1.F / 6));
  // The remainder, sixths + 6 * (1 - rough), has few enough bits to be exact.
  const Floats remainder = hn::Add(sixths, hn::Mul(six, hn::Sub(hn::Set(kF32, 1), rough)));
  return hn::Add(rough, hn::Mul(remainder, hn::Set(kF32, 1.F / 6)));
}

void hsv_row(const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
  const Floats one = hn::Set(kF32, 1);
  for (std::int64_t i = 0; i < width * kRgba8Bytes; i += kVectorBytes) {
    const Ints pixels = load_words(kI32, in + i);
    const Floats red = hn::ConvertTo(kF32, byte_of<0>(pixels));
    const Floats green = hn::ConvertTo(kF32, byte_of<1>(pixels));
    const Floats blue = hn::ConvertTo(kF32, byte_of<2>(pixels));
    const Floats most = hn::Max(red, hn::Max(green, blue));
    const Floats chroma = hn::Sub(most, hn::Min(red, hn::Min(green, blue)));
    const auto by_largest = [&](Floats if_red, Floats if_green, Floats if_blue) HWY_ATTR {
      return hn::IfThenElse(hn::Eq(red, most), if_red,
                            hn::IfThenElse(hn::Eq(green, most), if_green, if_blue));
    };
    // The hue lies within a sixth of a turn from the largest primary, toward the larger of the other two.
    const Floats primary = by_largest(hn::Zero(kF32), hn::Set(kF32, 2), hn::Set(kF32, 4));
    const Floats ahead = by_largest(green, blue, red);
    const Floats behind = by_largest(blue, red, green);
    const Floats shortfall = hn::Div(hn::Sub(most, hn::Max(ahead, behind)), hn::Max(chroma, one));
    const Floats sixths = hn::IfThenElse(hn::Gt(ahead, behind), hn::Sub(hn::Add(primary, one), shortfall),
                                         hn::Add(hn::Sub(primary, one), shortfall));
    const Floats turn = hn::IfThenElse(hn::Lt(sixths, hn::Zero(kF32)), wrap_around(sixths),
                                       hn::Div(sixths, hn::Set(kF32, 6)));
    const Ints hue = exact_level(hn::IfThenZeroElse(hn::Eq(chroma, hn::Zero(kF32)), turn));
    const Ints saturation = exact_level(hn::Div(chroma, hn::Max(most, one)));
    store_words(join_bytes(hue, saturation, hn::ConvertTo(kI32, most), byte_of<3>(pixels)), out + i);
  }
}

/// Returns the level of the primary that is neither the largest nor the smallest, as Pillow rounds it.
std::uint8_t middle_level(int hue, int saturation, int value) {
  const int sector = hue * 6 / 255;
  const auto along = static_cast<float>(hue * 6.0 / 255 - sector);
  const auto strength = static_cast<float>(saturation / 255.0);
  const double lost = sector % 2 == 1 ? double{strength * along} : strength * (1.0 - along);
  return static_cast<std::uint8_t>(std::lround(value * (1 - lost)));
}

void rgb_row(const std::uint8_t* in, std::int64_t width, int hue_shift, std::uint8_t* out) {
  for (std::int64_t i = 0; i < width * kRgba8Bytes; i += kVectorBytes) {
    const Ints pixels = load_words(kI32, in + i);
    const Ints most = byte_of<2>(pixels);
    const Floats value = hn::ConvertTo(kF32, most);
    const Floats chroma = hn::Mul(value, hn::ConvertTo(kF32, byte_of<1>(pixels)));
    const Floats half_up = hn::Add(value, hn::Set(kF32, 0.5F));
    const Ints least = hn::ConvertTo(kI32, hn::Sub(half_up, hn::Mul(chroma, hn::Set(kF32, 1.F / 255))));

    // A sector is a sixth of a turn, in which one primary rises or falls.
    const Ints hue = byte_of<0>(hn::Add(byte_of<0>(pixels), hn::Set(kI32, hue_shift)));
    const Ints sixths = hn::Mul(hue, hn::Set(kI32, 6));
    const Ints sector = hn::ShiftRight<16>(hn::Mul(hn::Add(sixths, hn::Set(kI32, 1)), hn::Set(kI32, 257)));
    const Ints along = hn::Sub(hn::Add(sixths, sector), hn::ShiftLeft<8>(sector));
    const auto falls = hn::TestBit(sector, hn::Set(kI32, 1));
    const Floats distance =
        hn::ConvertTo(kF32, hn::IfThenElse(falls, along, hn::Sub(hn::Set(kI32, 255), along)));
    const Floats exact = hn::Sub(half_up, hn::Mul(hn::Mul(chroma, distance), hn::Set(kF32, 1.F / 65025)));
    const Floats margin = hn::Set(kF32, 1e-4F);
    Ints middle = hn::ConvertTo(kI32, hn::Add(exact, margin));
    if (HWY_UNLIKELY(!hn::AllTrue(kI32, hn::Eq(middle, hn::ConvertTo(kI32, hn::Sub(exact, margin)))))) {
      std::array<std::int32_t, kLanes> levels{};
      const std::uint8_t* pixel = in + i;
      for (std::int32_t& level : levels) {
        level = middle_level(static_cast<std::uint8_t>(pixel[0] + hue_shift), pixel[1], pixel[2]);
        pixel += kRgba8Bytes;
      }
      middle = hn::LoadU(kI32, levels.data());
    }

    // The masks have a bit for each sector in which the primary is the largest, or the smallest.
    const Ints bit = hn::Set(kI32, 1) << sector;
    const auto primary = [&](int largest, int smallest) HWY_ATTR {
      return hn::IfThenElse(hn::TestBit(hn::Set(kI32, largest), bit), most,
                            hn::IfThenElse(hn::TestBit(hn::Set(kI32, smallest), bit), least, middle));
    };
    store_words(join_bytes(primary(0b1100001, 0b0001100), primary(0b0000110, 0b0110000),
                           primary(0b0011000, 0b1000011), byte_of<3>(pixels)),
                out + i);
  }
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(grey_row);
HWY_EXPORT(blend_row);
HWY_EXPORT(hsv_row);
HWY_EXPORT(rgb_row);

namespace {

template <class Kernel>
Bitmap convert_rows(const Bitmap& image, std::int64_t bands, const Kernel& kernel) {
  Bitmap out = Bitmap::make(image.width, image.height, bands);
  for (std::int64_t y = 0; y < out.height; ++y) kernel(image.row(y), out.width, out.row(y));
  return out;
}

template <std::int64_t kBands>
Bitmap look_up_bands(const Bitmap& image, const std::uint8_t* table) {
  constexpr std::int64_t kPixelBytes = kBands == 1 ? 1 : kRgba8Bytes;
  return convert_rows(image, kBands, [table](const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
    for (; width > 0; --width, in += kPixelBytes, out += kPixelBytes) {
      std::uint32_t pixel = 0;
      for (std::int64_t band = 0; band < kBands; ++band)
        pixel |= std::uint32_t{table[band * kLevels + in[band]]} << (8 * band);
      std::memcpy(out, &pixel, kPixelBytes);
    }
  });
}

}  // namespace

Bitmap to_grey(const Bitmap& image) { return convert_rows(image, 1, HWY_DYNAMIC_DISPATCH(grey_row)); }

Bitmap rgb_to_hsv(const Bitmap& image) { return convert_rows(image, 3, HWY_DYNAMIC_DISPATCH(hsv_row)); }

Bitmap hsv_to_rgb(const Bitmap& image, std::uint8_t hue_shift) {
  return convert_rows(image, 3, [hue_shift](const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
    HWY_DYNAMIC_DISPATCH(rgb_row)(in, width, hue_shift, out);
  });
}

Bitmap blend(const Bitmap& first, const Bitmap& second, float amount) {
  Bitmap out = first.make_alike();
  for (std::int64_t y = 0; y < out.height; ++y)
    HWY_DYNAMIC_DISPATCH(blend_row)(first.row(y), second.row(y), out.used_bytes(), amount, out.row(y));
  return out;
}

Bitmap look_up(const Bitmap& image, std::span<const std::uint8_t> table) {
  if (image.bands == 1) return look_up_bands<1>(image, table.data());
  return image.bands == 3 ? look_up_bands<3>(image, table.data()) : look_up_bands<4>(image, table.data());
}

std::vector<std::int64_t> histogram(const Bitmap& image) {
  // Neighbouring pixels are often equal. With counters of their own, they need not wait for each other.
  constexpr std::int64_t kSets = 8;
  std::array<std::array<std::uint32_t, kLevels>, kSets> sets{};
  const std::int64_t bytes = image.used_bytes();
  for (std::int64_t y = 0; y < image.height; ++y) {
    const std::uint8_t* row = image.row(y);
    std::int64_t i = 0;
    for (; i + kSets <= bytes; i += kSets) {
      for (std::int64_t set = 0; set < kSets; ++set) ++sets[set][row[i + set]];
    }
    for (; i < bytes; ++i) ++sets[i % kSets][row[i]];
  }
  std::vector<std::int64_t> counts(image.pixel_bytes() * kLevels);
  for (std::int64_t set = 0; set < kSets; ++set) {
    std::int64_t* band = &counts[set % image.pixel_bytes() * kLevels];
    for (std::int64_t level = 0; level < kLevels; ++level) band[level] += sets[set][level];
  }
  counts.resize(image.bands * kLevels);
  return counts;
}

}  // namespace stoker::daemon::kernels
#endif

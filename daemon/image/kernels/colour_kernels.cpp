#include "daemon/image/kernels/colour_kernels.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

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

HWY_INLINE Ints luma_of(Ints pixels) {
  constexpr int kRed = 19595;
  constexpr int kGreen = 38470;
  constexpr int kBlue = 7471;
  const Ints half = hn::Set(kI32, 0x8000);
#if HWY_TARGET == HWY_SCALAR
  const auto weighed = [](Ints levels, int weight) { return hn::Mul(levels, hn::Set(kI32, weight)); };
  return hn::ShiftRight<16>(half + weighed(byte_of<0>(pixels), kRed) + weighed(byte_of<1>(pixels), kGreen) +
                            weighed(byte_of<2>(pixels), kBlue));
#else
  // Green's weight does not fit an int16, so green is doubled instead.
  const Shorts red_and_blue = hn::BitCast(kI16, hn::And(pixels, hn::Set(kI32, 0x00ff00ff)));
  const Shorts double_green = hn::BitCast(kI16, hn::And(hn::ShiftRight<7>(pixels), hn::Set(kI32, 0x1fe)));
  const Ints sum = add_products(half, red_and_blue, hn::BitCast(kI16, hn::Set(kI32, kBlue << 16 | kRed)));
  return hn::ShiftRight<16>(add_products(sum, double_green, hn::BitCast(kI16, hn::Set(kI32, kGreen / 2))));
#endif
}

void grey_row(const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
  for (std::int64_t x = 0; x < width; x += kLanes)
    hn::StoreU(hn::DemoteTo(kQuarterU8, luma_of(load_words(kI32, in + x * kRgba8Bytes))), kQuarterU8,
               out + x);
}

std::int64_t sum_luma(const Bitmap& image) {
  // This many vectors of levels add up within an int32.
  constexpr std::int64_t kRun = kLanes << 16;
  std::int64_t total = 0;
  for (std::int64_t y = 0; y < image.height; ++y) {
    for (std::int64_t x = 0; x < image.width;) {
      Ints sums = hn::Zero(kI32);
      for (const std::int64_t end = std::min(x + kRun, image.width); x < end; x += kLanes) {
        const Ints luma = luma_of(load_words(kI32, image.row(y) + x * kRgba8Bytes));
        sums = hn::Add(sums, end - x < kLanes ? hn::IfThenElseZero(hn::FirstN(kI32, end - x), luma) : luma);
      }
      total += hn::GetLane(hn::SumOfLanes(kI32, sums));
    }
  }
  return total;
}

void blend_row_with_grey(const std::uint8_t* in, std::int64_t width, float amount, std::uint8_t* out) {
  const Floats by = hn::Set(kF32, amount);
  for (std::int64_t i = 0; i < width * kRgba8Bytes; i += kVectorBytes) {
    const Ints pixels = load_words(kI32, in + i);
    const Floats grey = hn::ConvertTo(kF32, luma_of(pixels));
    const auto blended = [&](Ints levels) HWY_ATTR {
      return hn::Add(grey, hn::Mul(by, hn::Sub(hn::ConvertTo(kF32, levels), grey)));
    };
    store_words(truncate_and_join(blended(byte_of<0>(pixels)), blended(byte_of<1>(pixels)),
                                  blended(byte_of<2>(pixels)), hn::Set(kF32, 255)),
                out + i);
  }
}

#if HWY_TARGET == HWY_AVX3_DL

/// Two instructions look up 64 levels in a table of 256.
template <std::int64_t kTables>
void look_up_vectors(const Bitmap& image, const std::uint8_t* table, const Bitmap& out) {
  constexpr __mmask64 kFirstBand = 0x1111111111111111;
  const __mmask64 bands = image.bands == 3 ? kFirstBand * 7 : ~__mmask64{0};
  std::array<Bytes, 4 * kTables> parts{};
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = hn::LoadU(kU8, table + i * kVectorBytes);
  for (std::int64_t y = 0; y < image.height; ++y) {
    const std::uint8_t* const in = image.row(y);
    std::uint8_t* const to = out.row(y);
    for (std::int64_t i = 0, end = image.used_bytes(); i < end; i += kVectorBytes) {
      const __m512i levels = hn::LoadU(kU8, in + i).raw;
      const __mmask64 is_high = _mm512_movepi8_mask(levels);
      __m512i result = _mm512_setzero_si512();
      for (std::int64_t band = 0; band < kTables; ++band) {
        const __m512i low = _mm512_permutex2var_epi8(parts[4 * band].raw, levels, parts[4 * band + 1].raw);
        const __m512i high =
            _mm512_permutex2var_epi8(parts[4 * band + 2].raw, levels, parts[4 * band + 3].raw);
        result = _mm512_mask_mov_epi8(result, kTables == 1 ? bands : kFirstBand << band,
                                      _mm512_mask_mov_epi8(low, is_high, high));
      }
      hn::StoreU(Bytes{result}, kU8, to + i);
    }
  }
}

void look_up_rows(const Bitmap& image, const std::uint8_t* table, const Bitmap& out) {
  if (std::equal(table + kLevels, table + image.bands * kLevels, table))
    return look_up_vectors<1>(image, table, out);
  image.bands == 3 ? look_up_vectors<3>(image, table, out) : look_up_vectors<4>(image, table, out);
}

#else

template <std::int64_t kBands>
void look_up_bands(const Bitmap& image, const std::uint8_t* table, const Bitmap& out) {
  constexpr std::int64_t kPixelBytes = kBands == 1 ? 1 : kRgba8Bytes;
  for (std::int64_t y = 0; y < image.height; ++y) {
    const std::uint8_t* in = image.row(y);
    for (std::uint8_t *to = out.row(y), *end = out.at(out.width, y); to != end;
         in += kPixelBytes, to += kPixelBytes) {
      std::uint32_t pixel = 0;
      for (std::int64_t band = 0; band < kBands; ++band)
        pixel |= std::uint32_t{table[band * kLevels + in[band]]} << (8 * band);
      std::memcpy(to, &pixel, kPixelBytes);
    }
  }
}

void look_up_rows(const Bitmap& image, const std::uint8_t* table, const Bitmap& out) {
  if (image.bands == 1) return look_up_bands<1>(image, table, out);
  image.bands == 3 ? look_up_bands<3>(image, table, out) : look_up_bands<4>(image, table, out);
}

#endif

template <int kByte>
HWY_INLINE Floats blend_byte(Ints first, Ints second, Floats amount) {
  const Floats from = hn::ConvertTo(kF32, byte_of<kByte>(first));
  const Floats to = hn::ConvertTo(kF32, byte_of<kByte>(second));
  return hn::Add(from, hn::Mul(amount, hn::Sub(to, from)));
}

void blend_row(const std::uint8_t* first, const std::uint8_t* second, std::int64_t bytes, float amount,
               std::uint8_t* out) {
  const Floats by = hn::Set(kF32, amount);
  for (std::int64_t i = 0; i < bytes; i += kVectorBytes) {
    const Ints a = load_words(kI32, first + i);
    const Ints b = load_words(kI32, second + i);
    store_words(truncate_and_join(blend_byte<0>(a, b, by), blend_byte<1>(a, b, by), blend_byte<2>(a, b, by),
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

struct Hsv {
  Ints hue;
  Ints saturation;
  Ints value;
};

HWY_INLINE Hsv hsv_of(Ints pixels) {
  const Floats one = hn::Set(kF32, 1);
  const Floats red = hn::ConvertTo(kF32, byte_of<0>(pixels));
  const Floats green = hn::ConvertTo(kF32, byte_of<1>(pixels));
  const Floats blue = hn::ConvertTo(kF32, byte_of<2>(pixels));
  const Floats most = hn::Max(red, hn::Max(green, blue));
  const Floats chroma = hn::Sub(most, hn::Min(red, hn::Min(green, blue)));
  const auto by_largest = [&](Floats if_red, Floats if_green, Floats if_blue) HWY_ATTR {
    return hn::IfThenElse(hn::Eq(red, most), if_red, hn::IfThenElse(hn::Eq(green, most), if_green, if_blue));
  };
  // The hue lies within a sixth of a turn from the largest primary, toward the larger of the other two.
  const Floats primary = by_largest(hn::Zero(kF32), hn::Set(kF32, 2), hn::Set(kF32, 4));
  const Floats ahead = by_largest(green, blue, red);
  const Floats behind = by_largest(blue, red, green);
  const Floats shortfall = hn::Div(hn::Sub(most, hn::Max(ahead, behind)), hn::Max(chroma, one));
  const Floats sixths = hn::IfThenElse(hn::Gt(ahead, behind), hn::Sub(hn::Add(primary, one), shortfall),
                                       hn::Add(hn::Sub(primary, one), shortfall));
  const Floats turn =
      hn::IfThenElse(hn::Lt(sixths, hn::Zero(kF32)), wrap_around(sixths), hn::Div(sixths, hn::Set(kF32, 6)));
  const Ints hue = exact_level(hn::IfThenZeroElse(hn::Eq(chroma, hn::Zero(kF32)), turn));
  const Ints saturation = exact_level(hn::Div(chroma, hn::Max(most, one)));
  return {hue, saturation, hn::ConvertTo(kI32, most)};
}

/// Returns the level of the primary that is neither the largest nor the smallest, as Pillow rounds it.
std::uint8_t middle_level(int hue, int saturation, int value) {
  const int sector = hue * 6 / 255;
  const auto along = static_cast<float>(hue * 6.0 / 255 - sector);
  const auto strength = static_cast<float>(saturation / 255.0);
  const double lost = sector % 2 == 1 ? double{strength * along} : strength * (1.0 - along);
  return static_cast<std::uint8_t>(std::lround(value * (1 - lost)));
}

/// Returns pixels whose fourth byte is that of `others`.
HWY_INLINE Ints rgb_of(const Hsv& colour, Ints others) {
  const Ints most = colour.value;
  const Floats value = hn::ConvertTo(kF32, most);
  const Floats chroma = hn::Mul(value, hn::ConvertTo(kF32, colour.saturation));
  const Floats half_up = hn::Add(value, hn::Set(kF32, 0.5F));
  const Ints least = hn::ConvertTo(kI32, hn::Sub(half_up, hn::Mul(chroma, hn::Set(kF32, 1.F / 255))));

  // A sector is a sixth of a turn, in which one primary rises or falls.
  const Ints sixths = hn::ShiftLeft<1>(hn::Add(hn::Add(colour.hue, colour.hue), colour.hue));
  const Ints next = hn::Add(sixths, hn::Set(kI32, 1));
  const Ints sector = hn::ShiftRight<16>(hn::Add(hn::ShiftLeft<8>(next), next));
  const Ints along = hn::Sub(hn::Add(sixths, sector), hn::ShiftLeft<8>(sector));
  const auto falls = hn::TestBit(sector, hn::Set(kI32, 1));
  const Floats distance =
      hn::ConvertTo(kF32, hn::IfThenElse(falls, along, hn::Sub(hn::Set(kI32, 255), along)));
  const Floats exact = hn::Sub(half_up, hn::Mul(hn::Mul(chroma, distance), hn::Set(kF32, 1.F / 65025)));
  const Floats margin = hn::Set(kF32, 1e-4F);
  Ints middle = hn::ConvertTo(kI32, hn::Add(exact, margin));
  if (HWY_UNLIKELY(!hn::AllTrue(kI32, hn::Eq(middle, hn::ConvertTo(kI32, hn::Sub(exact, margin)))))) {
    std::array<std::int32_t, kLanes> levels{};
    hn::StoreU(join_bytes(colour.hue, colour.saturation, most, hn::Zero(kI32)), kI32, levels.data());
    for (std::int32_t& level : levels) level = middle_level(level & 0xff, level >> 8 & 0xff, level >> 16);
    middle = hn::LoadU(kI32, levels.data());
  }

  // The masks have a bit for each sector in which the primary is the largest, or the smallest.
  const Ints bit = hn::Set(kI32, 1) << sector;
  const auto primary = [&](int largest, int smallest) HWY_ATTR {
    return hn::IfThenElse(hn::TestBit(hn::Set(kI32, largest), bit), most,
                          hn::IfThenElse(hn::TestBit(hn::Set(kI32, smallest), bit), least, middle));
  };
  return join_bytes(primary(0b1100001, 0b0001100), primary(0b0000110, 0b0110000),
                    primary(0b0011000, 0b1000011), byte_of<3>(others));
}

void hsv_row(const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
  for (std::int64_t i = 0; i < width * kRgba8Bytes; i += kVectorBytes) {
    const Ints pixels = load_words(kI32, in + i);
    const Hsv colour = hsv_of(pixels);
    store_words(join_bytes(colour.hue, colour.saturation, colour.value, byte_of<3>(pixels)), out + i);
  }
}

void rgb_row(const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
  for (std::int64_t i = 0; i < width * kRgba8Bytes; i += kVectorBytes) {
    const Ints pixels = load_words(kI32, in + i);
    store_words(rgb_of({byte_of<0>(pixels), byte_of<1>(pixels), byte_of<2>(pixels)}, pixels), out + i);
  }
}

void shift_row(const std::uint8_t* in, std::int64_t width, int shift, std::uint8_t* out) {
  // Each vector's divisions are under way while the one before it is converted back.
  Hsv next = hsv_of(load_words(kI32, in));
  for (std::int64_t i = 0; i < width * kRgba8Bytes; i += kVectorBytes) {
    const Hsv colour{byte_of<0>(hn::Add(next.hue, hn::Set(kI32, shift))), next.saturation, next.value};
    if (i + kVectorBytes < width * kRgba8Bytes) next = hsv_of(load_words(kI32, in + i + kVectorBytes));
    store_words(rgb_of(colour, hn::Zero(kI32)), out + i);
  }
}

}  // namespace
}  // namespace stoker::daemon::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::kernels {

HWY_EXPORT(grey_row);
HWY_EXPORT(sum_luma);
HWY_EXPORT(blend_row_with_grey);
HWY_EXPORT(look_up_rows);
HWY_EXPORT(blend_row);
HWY_EXPORT(hsv_row);
HWY_EXPORT(rgb_row);
HWY_EXPORT(shift_row);

namespace {

template <class Kernel>
Bitmap convert_rows(const Bitmap& image, std::int64_t bands, const Kernel& kernel) {
  Bitmap out = Bitmap::make(image.width, image.height, bands);
  for (std::int64_t y = 0; y < out.height; ++y) kernel(image.row(y), out.width, out.row(y));
  return out;
}

}  // namespace

Bitmap to_grey(const Bitmap& image) { return convert_rows(image, 1, HWY_DYNAMIC_DISPATCH(grey_row)); }

std::int64_t sum_of_grey(const Bitmap& image) {
  if (image.bands > 1) return HWY_DYNAMIC_DISPATCH(sum_luma)(image);
  std::int64_t sum = 0;
  for (std::int64_t y = 0; y < image.height; ++y)
    sum = std::accumulate(image.row(y), image.at(image.width, y), sum);
  return sum;
}

Bitmap blend_with_grey(const Bitmap& image, float amount) {
  return convert_rows(image, 3, [amount](const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
    HWY_DYNAMIC_DISPATCH(blend_row_with_grey)(in, width, amount, out);
  });
}

Bitmap rgb_to_hsv(const Bitmap& image) { return convert_rows(image, 3, HWY_DYNAMIC_DISPATCH(hsv_row)); }

Bitmap hsv_to_rgb(const Bitmap& image) { return convert_rows(image, 3, HWY_DYNAMIC_DISPATCH(rgb_row)); }

Bitmap add_to_hue(const Bitmap& image, std::uint8_t shift) {
  return convert_rows(image, 3, [shift](const std::uint8_t* in, std::int64_t width, std::uint8_t* out) {
    HWY_DYNAMIC_DISPATCH(shift_row)(in, width, shift, out);
  });
}

Bitmap blend(const Bitmap& first, const Bitmap& second, float amount) {
  Bitmap out = first.make_alike();
  for (std::int64_t y = 0; y < out.height; ++y)
    HWY_DYNAMIC_DISPATCH(blend_row)(first.row(y), second.row(y), out.used_bytes(), amount, out.row(y));
  return out;
}

Bitmap look_up(const Bitmap& image, std::span<const std::uint8_t> table) {
  Bitmap out = image.make_alike();
  HWY_DYNAMIC_DISPATCH(look_up_rows)(image, table.data(), out);
  return out;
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

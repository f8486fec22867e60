#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "daemon/codecs/image/codec.hpp"

namespace stoker::daemon {

/// The base of codecs that can only read the stored values. It converts those to rgba8 as Pillow does.
class PlainCodec : public Codec {
 public:
  std::span<const std::uint8_t> exif() override { return {}; }
  Raster decode(const DecodeRequest& request, Scratch& scratch) final;

 protected:
  using Colour = std::array<std::uint8_t, kRgba8Bytes>;
  using Palette = std::array<Colour, 256>;

  /// `name` is the format's name, for error messages.
  explicit PlainCodec(std::string_view name) : name_(name) {}

  /// Reads the window's values into `scratch`, in the form that info_ describes. Throws BadSample.
  virtual Raster read(const DecodeRequest& request, Scratch& scratch) = 0;

  /// Sets info_ and drops the palette. Throws BadSample if the image has no pixels, or too many.
  void describe(const ImageInfo& info);
  /// Marks the values as palette indices, and returns the palette to fill in. It starts as opaque black.
  Palette& start_palette();
  /// Treats the values as grey levels if each of the palette's first `colours` entries is the grey of its
  /// index.
  void detect_grey_palette(std::int64_t colours);

  /// These throw BadSample.
  [[noreturn]] void fail(std::string_view why) const;
  [[noreturn]] void fail_truncated(std::size_t file_bytes) const;
  [[noreturn]] void refuse(std::string_view feature) const;

  ImageInfo info_;

 private:
  std::string_view name_;
  std::optional<Palette> palette_;
  Scratch stored_;
};

/// Returns the value at `index` in a row of 1, 2, 4 or 8-bit values, which fill each byte from its top bit.
constexpr std::uint8_t packed_value(const std::uint8_t* row, std::int64_t index, std::int64_t bits) {
  const std::int64_t first = index * bits;
  return static_cast<std::uint8_t>(row[first / 8] >> (8 - bits - first % 8) & ((1 << bits) - 1));
}

}  // namespace stoker::daemon

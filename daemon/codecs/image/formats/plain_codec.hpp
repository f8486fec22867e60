#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "daemon/codecs/image/codec.hpp"

namespace stoker::daemon {

/// An encoding that gives only the values that it stores. This class makes RGBA of them, as Pillow does.
class PlainCodec : public Codec {
 public:
  std::span<const std::uint8_t> exif() override { return {}; }
  Raster decode(const DecodeRequest& request, Scratch& scratch) final;

 protected:
  using Colour = std::array<std::uint8_t, kRgba8Bytes>;
  using Palette = std::array<Colour, 256>;

  /// `name` is the encoding's, for errors.
  explicit PlainCodec(std::string_view name) : name_(name) {}

  /// Gives the window's values, as info_ describes them, in `scratch`. Throws BadSample.
  virtual Raster read(const DecodeRequest& request, Scratch& scratch) = 0;

  /// Sets info_ and drops the palette. Refuses an image with no pixels, or with too many.
  void describe(const ImageInfo& info);
  /// Makes the values indices into the palette that it returns, which starts as opaque black.
  Palette& start_palette();
  /// If each of the palette's first `colours` is the grey of its index, takes the values as grey levels.
  void notice_grey_ramp(std::int64_t colours);

  /// These throw BadSample.
  [[noreturn]] void fail(std::string_view why) const;
  [[noreturn]] void fail_cut(std::size_t file_bytes) const;
  [[noreturn]] void refuse(std::string_view feature) const;

  ImageInfo info_;

 private:
  std::string_view name_;
  std::optional<Palette> palette_;
  Scratch stored_;
};

/// The value at `index` in a row of values of 1, 2, 4 or 8 bits, which fill each byte from its top.
constexpr std::uint8_t packed_value(const std::uint8_t* row, std::int64_t index, std::int64_t bits) {
  const std::int64_t first = index * bits;
  return static_cast<std::uint8_t>(row[first / 8] >> (8 - bits - first % 8) & ((1 << bits) - 1));
}

}  // namespace stoker::daemon

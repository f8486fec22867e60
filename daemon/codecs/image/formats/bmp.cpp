// The BMP decoder. stb_image would not do: it lacks run-length coding and palette indices, and it fills a
// truncated file with black.

#include <algorithm>
#include <bit>
#include <cstring>

#include "daemon/codecs/image/formats/plain_codec.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

enum Compression : std::uint8_t { kNone, kRuns8, kRuns4, kBitFields, kJpeg, kPng };

constexpr std::int64_t kFileHeader = 14;
constexpr std::int64_t kCoreHeader = 12;
constexpr std::int64_t kInfoHeader = 40;

class BmpCodec final : public PlainCodec {
 public:
  BmpCodec() : PlainCodec("BMP") {}

  ImageInfo open(std::span<const std::uint8_t> file) override {
    file_ = file;
    const std::int64_t header = number(kFileHeader, 4);
    constexpr std::array<std::int64_t, 7> kHeaders{kCoreHeader, kInfoHeader, 52, 56, 64, 108, 124};
    if (std::ranges::count(kHeaders, header) == 0) refuse(concat("a header of ", header, " bytes"));
    const bool core = header == kCoreHeader;
    const std::int64_t width = core ? number(18, 2) : static_cast<std::int32_t>(number(18, 4));
    const std::int64_t height = core ? number(20, 2) : static_cast<std::int32_t>(number(22, 4));
    top_down_ = height < 0;
    bits_ = number(core ? 24 : 28, 2);
    compression_ = core ? 0 : number(30, 4);
    check_coding();
    describe({width, std::abs(height), bits_ <= 8 ? 1 : 3});

    const std::int64_t tables_end = bits_ <= 8 ? read_palette(header) : read_masks(header);
    // Some writers leave the offset out, or point it at the palette.
    pixels_offset_ = number(10, 4);
    if (pixels_offset_ <= kFileHeader + header) pixels_offset_ = tables_end;
    row_bytes_ = divide_up(width * bits_, 32) * 4;
    // The last row may lack its padding.
    if (!has_runs()) need(pixels_offset_ + row_bytes_ * (info_.height - 1) + divide_up(width * bits_, 8));
    return info_;
  }

 private:
  Raster read(const DecodeRequest& request, Scratch& scratch) override {
    const Rect& window = request.window;
    const std::int64_t out_bytes = window.width * info_.channels;
    std::uint8_t* out = scratch.room(out_bytes * window.height);
    if (has_runs()) {
      read_runs(window, out);
    } else {
      for (std::int64_t y = 0; y < window.height; ++y) {
        read_row(&file_[pixels_offset_ + flip_row(window.top + y) * row_bytes_], window, out + y * out_bytes);
      }
    }
    if (black_and_white_) {
      std::for_each(out, out + out_bytes * window.height, [](auto& level) { level = level == 0 ? 0 : 255; });
    }
    return {out, out_bytes, info_.channels};
  }

  void need(std::int64_t end) const {
    if (end > std::ssize(file_)) fail_truncated(file_.size());
  }

  [[nodiscard]] std::int64_t number(std::int64_t offset, std::int64_t bytes) const {
    need(offset + bytes);
    std::uint32_t value = 0;
    std::memcpy(&value, &file_[offset], bytes);
    return value;
  }

  [[nodiscard]] bool has_runs() const { return compression_ == kRuns8 || compression_ == kRuns4; }
  /// Converts a row's number in the image to its number in the file, or the reverse.
  [[nodiscard]] std::int64_t flip_row(std::int64_t y) const { return top_down_ ? y : info_.height - 1 - y; }

  void check_coding() const {
    if (compression_ == kJpeg) refuse("a JPEG inside");
    if (compression_ == kPng) refuse("a PNG inside");
    constexpr std::array<std::int64_t, 7> kDepths{1, 2, 4, 8, 16, 24, 32};
    if (std::ranges::count(kDepths, bits_) == 0) refuse(concat(bits_, " bits to a pixel"));
    if (compression_ == kNone || (compression_ == kRuns8 && bits_ == 8) ||
        (compression_ == kRuns4 && bits_ == 4) || (compression_ == kBitFields && bits_ > 8)) {
      return;
    }
    refuse(concat("compression ", compression_, " at ", bits_, " bits to a pixel"));
  }

  /// Reads the palette, and returns the offset of its end.
  std::int64_t read_palette(std::int64_t header) {
    const std::int64_t start = kFileHeader + header;
    const std::int64_t entry_bytes = header == kCoreHeader ? 3 : 4;
    const std::int64_t declared = header == kCoreHeader ? 0 : number(46, 4);
    const std::int64_t entries = declared == 0 ? std::int64_t{1} << bits_ : declared;
    Palette& palette = start_palette();
    const std::int64_t colours = std::min(entries, std::ssize(palette));
    need(start + colours * entry_bytes);
    for (std::int64_t i = 0; i < colours; ++i) {
      const std::uint8_t* entry = &file_[start + i * entry_bytes];
      palette[i] = {entry[2], entry[1], entry[0], 255};
    }
    black_and_white_ =
        colours == 2 && palette[0] == Colour{0, 0, 0, 255} && palette[1] == Colour{255, 255, 255, 255};
    if (black_and_white_) {
      detect_grey_palette(0);
    } else if (colours > 2) {
      detect_grey_palette(colours);
    }
    return start + entries * entry_bytes;
  }

  /// Reads the colour masks, and returns the offset of their end.
  std::int64_t read_masks(std::int64_t header) {
    black_and_white_ = false;
    masks_ = bits_ == 16 ? Masks{0x7c00, 0x3e0, 0x1f, 0} : Masks{0xff0000, 0xff00, 0xff, 0};
    if (compression_ != kBitFields) return kFileHeader + header;
    masks_ = {};
    for (std::int64_t c = 0; c < (header >= 56 && bits_ == 32 ? 4 : 3); ++c) {
      masks_[c] = static_cast<std::uint32_t>(number(kFileHeader + kInfoHeader + 4 * c, 4));
    }
    if (masks_ == Masks{} && bits_ == 32) masks_ = {0xff0000, 0xff00, 0xff, 0xff000000};
    if (masks_[3] != 0) info_.channels = 4;
    for (std::int64_t c = 0; c < info_.channels; ++c) {
      const std::uint64_t mask = masks_[c];
      if (mask == 0 || mask >> bits_ != 0 || !std::has_single_bit((mask >> std::countr_zero(mask)) + 1))
        refuse("a colour mask that is not one run of a pixel's bits");
    }
    return kFileHeader + std::max(header, kInfoHeader + 12);
  }

  void read_row(const std::uint8_t* row, const Rect& window, std::uint8_t* out) const {
    const std::int64_t width = window.width;
    if (bits_ <= 8) {
      for (std::int64_t x = 0; x < width; ++x) out[x] = packed_value(row, window.left + x, bits_);
      return;
    }
    const std::int64_t bytes = bits_ / 8;
    const std::int64_t channels = info_.channels;
    row += window.left * bytes;
    for (std::int64_t c = 0; c < channels; ++c) {
      const int shift = std::countr_zero(masks_[c]);
      const std::uint64_t largest = masks_[c] >> shift;
      if (largest == 255 && shift % 8 == 0) {
        for (std::int64_t x = 0; x < width; ++x) out[x * channels + c] = row[x * bytes + shift / 8];
        continue;
      }
      for (std::int64_t x = 0; x < width; ++x) {
        std::uint32_t pixel = 0;
        std::memcpy(&pixel, row + x * bytes, bytes);
        out[x * channels + c] = static_cast<std::uint8_t>((pixel >> shift & largest) * 255 / largest);
      }
    }
  }

  /// Reads every run, so that finding a truncation does not depend on the crop. Skipped pixels get index 0.
  void read_runs(const Rect& window, std::uint8_t* out) const {
    enum Escape : std::uint8_t { kEndOfRow, kEndOfImage, kMove };
    std::memset(out, 0, window.width * window.height);
    std::int64_t x = 0;
    std::int64_t y = 0;
    const auto paint = [&](std::int64_t count, const std::uint8_t* values, std::int64_t period) {
      const std::int64_t row = flip_row(y) - window.top;
      if (row >= 0 && row < window.height) {
        for (std::int64_t i = std::max(x, window.left); i < std::min(x + count, window.left + window.width);
             ++i)
          out[row * window.width + i - window.left] = packed_value(values, (i - x) % period, bits_);
      }
      x += count;
    };

    for (std::int64_t at = pixels_offset_; y < info_.height - (x >= info_.width ? 1 : 0);) {
      const std::int64_t count = number(at, 1);
      const std::int64_t code = number(at + 1, 1);
      at += 2;
      if (count > 0) {
        paint(count, &file_[at - 1], 8 / bits_);
      } else if (code == kEndOfRow) {
        x = 0;
        ++y;
      } else if (code == kEndOfImage) {
        break;
      } else if (code == kMove) {
        x += number(at++, 1);
        y += number(at++, 1);
      } else {
        need(at + divide_up(code * bits_, 8));
        paint(code, &file_[at], code);
        at += divide_up(code * bits_, 16) * 2;
      }
    }
  }

  using Masks = std::array<std::uint32_t, 4>;

  std::span<const std::uint8_t> file_;
  std::int64_t bits_ = 0;
  std::int64_t compression_ = kNone;
  std::int64_t pixels_offset_ = 0;  ///< The offset of the pixel data.
  std::int64_t row_bytes_ = 0;
  bool top_down_ = false;
  /// Whether the values are the levels 0 and 255, like those of a 1-bit grey PNG.
  bool black_and_white_ = false;
  Masks masks_{};
};

}  // namespace

std::unique_ptr<Codec> make_bmp_codec() { return std::make_unique<BmpCodec>(); }

}  // namespace stoker::daemon

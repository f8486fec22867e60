// The decoder for PBM, PGM and PPM. stb_image would not do: it reads neither PBM nor the text forms, and it
// ignores maxval.

#include <algorithm>
#include <cmath>
#include <limits>

#include "daemon/codecs/image/formats/plain_codec.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::DType;

constexpr bool is_space(std::uint8_t byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }
constexpr bool is_digit(std::uint8_t byte) { return byte >= '0' && byte <= '9'; }

class PnmCodec final : public PlainCodec {
 public:
  PnmCodec() : PlainCodec("PNM") {}

  ImageInfo open(std::span<const std::uint8_t> file) override {
    file_ = file;
    at_ = 2;
    const int kind = file[1] - '1';
    text_ = kind < 3;
    bitmap_ = kind % 3 == 0;
    const std::int64_t width = next_number();
    const std::int64_t height = next_number();
    maxval_ = bitmap_ ? 1 : next_number();
    if (at_ == file_.size()) fail_truncated(file_.size());
    if (maxval_ < 1 || maxval_ > 65535) fail(concat("its maxval is ", maxval_, ", not 1 to 65535"));
    describe({width, height, kind % 3 == 2 ? 3 : 1, maxval_ > 255 ? DType::uint16 : DType::uint8});

    // One blank ends the header.
    skip_comment();
    ++at_;
    const std::int64_t values = width * info_.channels;
    row_bytes_ = bitmap_ ? divide_up(width, 8) : values * (maxval_ > 255 ? 2 : 1);
    if (at_ + (text_ ? values : row_bytes_) * height > file_.size()) fail_truncated(file_.size());
    return info_;
  }

 private:
  Raster read(const DecodeRequest& request, Scratch& scratch) override {
    // Pillow rounds 16-bit colour to 8 bits in one step.
    if (!request.unchanged && info_.channels == 3) info_.dtype = DType::uint8;
    return info_.dtype == DType::uint8 ? read_as<std::uint8_t>(request.window, scratch)
                                       : read_as<std::uint16_t>(request.window, scratch);
  }

  template <class T>
  Raster read_as(const Rect& window, Scratch& scratch) {
    const std::int64_t first = window.left * info_.channels;
    const std::int64_t count = window.width * info_.channels;
    T* const values = scratch.room<T>(count * window.height);
    if (text_) {
      read_text(window, values);
    } else {
      for (std::int64_t y = 0; y < window.height; ++y)
        read_row(&file_[at_ + (window.top + y) * row_bytes_], first, count, values + y * count);
    }
    constexpr std::int64_t kBytes = sizeof(T);
    return {reinterpret_cast<const std::uint8_t*>(values), count * kBytes, info_.channels * kBytes};
  }

  template <class T>
  void read_row(const std::uint8_t* row, std::int64_t first, std::int64_t count, T* out) const {
    if (maxval_ == 255) {
      std::copy_n(row + first, count, out);
      return;
    }
    for (std::int64_t i = first; i < first + count; ++i) {
      *out++ =
          level<T>(maxval_ > 255 ? row[2 * i] << 8 | row[2 * i + 1] : packed_value(row, i, bitmap_ ? 1 : 8));
    }
  }

  /// Reads every value, so that finding damage does not depend on the crop.
  template <class T>
  void read_text(const Rect& window, T* out) {
    for (std::int64_t y = 0; y < info_.height; ++y) {
      const bool wanted = y >= window.top && y < window.top + window.height;
      for (std::int64_t i = 0; i < info_.width * info_.channels; ++i) {
        const std::int64_t value = bitmap_ ? next_digit() : next_number();
        if (value > maxval_) fail(concat("the value ", value, " before byte ", at_, " is over ", maxval_));
        const std::int64_t x = i / info_.channels;
        if (wanted && x >= window.left && x < window.left + window.width) *out++ = level<T>(value);
      }
    }
  }

  /// Scales 0..maxval to the full range of T, with Pillow's rounding. In a bitmap, 1 is black.
  template <class T>
  [[nodiscard]] T level(std::int64_t value) const {
    constexpr T kWhite = std::numeric_limits<T>::max();
    if (bitmap_) return value == 0 ? kWhite : 0;
    if (maxval_ == kWhite) return static_cast<T>(value);
    const double fraction = static_cast<double>(std::min(value, maxval_)) / static_cast<double>(maxval_);
    return static_cast<T>(std::lrint(fraction * kWhite));
  }

  /// Skips a comment if one starts here, and stops at the end of its line.
  void skip_comment() {
    if (file_[at_] != '#') return;
    while (at_ < file_.size() && file_[at_] != '\n' && file_[at_] != '\r') ++at_;
  }

  [[noreturn]] void fail_not_number() const { fail(concat("byte ", at_, " is not part of a number")); }

  std::int64_t next_digit() {
    for (; at_ < file_.size() && !is_digit(file_[at_]); ++at_) {
      if (file_[at_] != '#' && !is_space(file_[at_])) fail_not_number();
      skip_comment();
    }
    if (at_ >= file_.size()) fail_truncated(file_.size());
    return file_[at_++] - '0';
  }

  std::int64_t next_number() {
    std::int64_t value = next_digit();
    for (; at_ < file_.size() && is_digit(file_[at_]); ++at_) {
      value = value * 10 + (file_[at_] - '0');
      if (value >> 32 != 0) fail(concat("the number at byte ", at_, " is too large"));
    }
    if (at_ < file_.size() && file_[at_] != '#' && !is_space(file_[at_])) fail_not_number();
    return value;
  }

  std::span<const std::uint8_t> file_;
  std::size_t at_ = 0;
  bool text_ = false;
  bool bitmap_ = false;
  std::int64_t maxval_ = 0;
  std::int64_t row_bytes_ = 0;  ///< Only the binary forms use this.
};

}  // namespace

std::unique_ptr<Codec> make_pnm_codec() { return std::make_unique<PnmCodec>(); }

}  // namespace stoker::daemon

#include <png.h>

#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <new>

#include "common/errors.hpp"
#include "daemon/codecs/image/codec.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

class PngCodec final : public Codec {
 public:
  ~PngCodec() override { close(); }

  ImageInfo open(std::span<const std::uint8_t> file) override {
    close();
    unread_ = file;
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    guarded([&] {
      png_set_read_fn(png_, this, on_read);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      png_read_info(png_, info_);
    });
    return {png_get_image_width(png_, info_), png_get_image_height(png_, info_),
            png_get_channels(png_, info_),
            png_get_bit_depth(png_, info_) == 16 ? proto::DType::uint16 : proto::DType::uint8, has_palette()};
  }

  std::span<const std::uint8_t> exif() override {
    png_uint_32 size = 0;
    png_bytep data = nullptr;
    png_get_eXIf_1(png_, info_, &size, &data);
    return {data, size};
  }

  /// Reads every row, so that finding damage does not depend on the crop.
  Raster decode(const DecodeRequest& request, Scratch& scratch) override {
    int passes = 0;
    guarded([&] {
      request.unchanged ? ask_for_stored_values() : ask_for_rgba();
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const std::int64_t height = png_get_image_height(png_, info_);
    const auto row_bytes = static_cast<std::int64_t>(png_get_rowbytes(png_, info_));
    std::uint8_t* rows = scratch.room(row_bytes * height);
    guarded([&] {
      for (int pass = 0; pass < passes; ++pass) {
        for (std::int64_t y = 0; y < height; ++y) png_read_row(png_, rows + y * row_bytes, nullptr);
      }
    });
    return Raster{rows, row_bytes, row_bytes / png_get_image_width(png_, info_)}.from(request.window);
  }

 private:
  void close() { png_destroy_read_struct(&png_, &info_, nullptr); }

  [[nodiscard]] bool has_palette() const { return png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE; }

  void ask_for_rgba() {
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_gray_to_rgb(png_);
    png_set_add_alpha(png_, 0xff, PNG_FILLER_AFTER);
  }

  void ask_for_stored_values() {
    if (has_palette()) {
      png_set_packing(png_);
    } else if (png_get_bit_depth(png_, info_) < 8) {
      png_set_expand_gray_1_2_4_to_8(png_);
    } else {
      png_set_swap(png_);
    }
  }

  /// Runs calls into libpng. An error leaves them by longjmp, so they must own nothing with a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      throw common::BadSample(proto::concat("the PNG cannot be decoded: ", error_.data()));
    }
    calls();
  }

  [[noreturn]] static void on_error(png_structp png, png_const_charp text) {
    auto& error = static_cast<PngCodec*>(png_get_error_ptr(png))->error_;
    std::snprintf(error.data(), error.size(), "%s", text);
    png_longjmp(png, 1);
  }

  static void on_read(png_structp png, png_bytep out, std::size_t size) {
    auto& unread = static_cast<PngCodec*>(png_get_io_ptr(png))->unread_;
    if (size > unread.size()) png_error(png, "it is cut short");
    std::memcpy(out, unread.data(), size);
    unread = unread.subspan(size);
  }

  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::span<const std::uint8_t> unread_;
  std::array<char, 256> error_{};
};

}  // namespace

std::unique_ptr<Codec> make_png_codec() { return std::make_unique<PngCodec>(); }

}  // namespace stoker::daemon

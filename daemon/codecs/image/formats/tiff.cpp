#include <tiffio.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "daemon/codecs/image/formats/plain_codec.hpp"
#include "daemon/codecs/memory_file.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::DType;

/// The size limit of a decoded image, which is the size of the largest 16-bit RGBA image.
constexpr std::int64_t kMaxBytes = kMaxPixels * 8;

/// The conversion that the stored values need.
enum class Conversion : std::uint8_t { none, cmyk, premultiplied, ycbcr };

/// Describes how the file stores the values of its first image.
struct Layout {
  std::int64_t bits = 0;     ///< The bits of one value.
  std::int64_t samples = 0;  ///< The samples of one pixel.
  std::int64_t kept = 0;     ///< How many of a pixel's first samples are colour or alpha.
  bool planar = false;       ///< Whether each sample has blocks of its own.
  bool inverted = false;     ///< Whether zero is white.
  Conversion conversion = Conversion::none;
  std::int64_t block_width = 0;  ///< A block is a strip or a tile.
  std::int64_t block_height = 0;

  [[nodiscard]] std::int64_t value_bytes() const { return divide_up(bits, 8); }
  [[nodiscard]] std::int64_t block_samples() const { return planar ? 1 : samples; }
  [[nodiscard]] std::int64_t block_row_bytes() const {
    return divide_up(block_width * block_samples() * bits, 8);
  }
};

class TiffCodec final : public PlainCodec {
 public:
  TiffCodec() : PlainCodec("TIFF") {}

  ImageInfo open(std::span<const std::uint8_t> file) override {
    open_file(file);
    const auto compression = tag(TIFFTAG_COMPRESSION);
    if (TIFFIsCODECConfigured(compression) == 0) refuse(concat("compression ", compression));
    if (tag<std::uint32_t>(TIFFTAG_IMAGEDEPTH) > 1) refuse("three dimensions");
    layout_ = {.bits = tag(TIFFTAG_BITSPERSAMPLE),
               .samples = tag(TIFFTAG_SAMPLESPERPIXEL),
               .planar = tag(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE};
    describe(
        {tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH), tag<std::uint32_t>(TIFFTAG_IMAGELENGTH), 1, read_dtype()});
    read_colours();
    read_blocks();
    check_not_truncated();
    return info_;
  }

  /// In a TIFF, the orientation is a tag of the image itself, and Pillow always follows it.
  Orientation orientation(bool /*by_exif*/) override {
    return Orientation::from_tag(tag(TIFFTAG_ORIENTATION));
  }

 private:
  /// Decodes every block, so that finding damage does not depend on the crop.
  Raster read(const DecodeRequest& request, Scratch& scratch) override {
    error_[0] = '\0';
    const Raster pixels = layout_.conversion == Conversion::ycbcr ? read_ycbcr(request.window, scratch)
                                                                  : read_values(request.window, scratch);
    while (!file_.overrun && TIFFReadDirectory(tiff_.get()) != 0) check_not_truncated();
    check(true);
    return pixels;
  }

  void open_file(std::span<const std::uint8_t> file) {
    tiff_.reset();
    file_ = {file};
    error_[0] = '\0';
    undeclared_extras_ = false;
    const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                   TIFFOpenOptionsFree);
    if (!options) throw std::bad_alloc();
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), kMaxBytes / 2);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
    // The mode "m" sends every read through the callback. libtiff silently drops a tag that is cut off, so
    // only the callback can notice it.
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", "rm", &file_,
        [](thandle_t self, void* out, tmsize_t size) {
          return static_cast<tmsize_t>(MemoryFile::of(self).read(out, size));
        },
        [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; },
        [](thandle_t self, toff_t offset, int whence) { return MemoryFile::of(self).seek(offset, whence); },
        [](thandle_t) { return 0; }, [](thandle_t self) { return toff_t{MemoryFile::of(self).bytes.size()}; },
        nullptr, nullptr, options.get()));
    check(tiff_ != nullptr);
  }

  /// Returns the tag's value, or zero if the file lacks the tag and TIFF defines no default.
  template <class T = std::uint16_t>
  [[nodiscard]] T tag(std::uint32_t number) const {
    T value = 0;
    TIFFGetFieldDefaulted(tiff_.get(), number, &value);
    return value;
  }

  [[nodiscard]] DType read_dtype() const {
    const std::int64_t bits = layout_.bits;
    const auto format = tag(TIFFTAG_SAMPLEFORMAT);
    if (format > SAMPLEFORMAT_VOID) refuse("complex values");
    const char* kind = format == SAMPLEFORMAT_IEEEFP ? "float" : format == SAMPLEFORMAT_INT ? "int" : "uint";
    const std::string name = concat(kind, bits == 1 || bits == 2 || bits == 4 ? 8 : bits);
    const auto* found = std::ranges::find(proto::kDTypeNames, name);
    if (found == proto::kDTypeNames.end() || (bits < 8 && name != "uint8"))
      refuse(concat(bits, "-bit values"));
    return static_cast<DType>(found - proto::kDTypeNames.begin());
  }

  void read_colours() {
    const auto photometric = tag(TIFFTAG_PHOTOMETRIC);
    const std::int64_t colours = count_colours(photometric);
    if (layout_.samples < colours)
      fail(concat("a pixel has ", layout_.samples, " of its ", colours, " colours"));

    std::uint16_t extras = 0;
    const std::uint16_t* kinds = nullptr;
    TIFFGetFieldDefaulted(tiff_.get(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    const bool takes_alpha = photometric <= PHOTOMETRIC_RGB && layout_.samples > colours && extras > 0;
    const bool alpha =
        takes_alpha && (kinds[0] != EXTRASAMPLE_UNSPECIFIED || (undeclared_extras_ && layout_.samples == 4));
    info_.channels = layout_.kept = colours + (alpha ? 1 : 0);
    if (colours == 1 && layout_.samples > layout_.kept)
      refuse(
          concat(layout_.samples, " bands of ", photometric == PHOTOMETRIC_PALETTE ? "a palette" : "grey"));
    layout_.inverted = photometric == PHOTOMETRIC_MINISWHITE && info_.dtype == DType::uint8;

    if (photometric == PHOTOMETRIC_PALETTE) read_palette();
    if (photometric == PHOTOMETRIC_SEPARATED) layout_.conversion = Conversion::cmyk;
    if (photometric == PHOTOMETRIC_YCBCR && colours == 3) layout_.conversion = Conversion::ycbcr;
    if (alpha && kinds[0] == EXTRASAMPLE_ASSOCALPHA) layout_.conversion = Conversion::premultiplied;
    if (layout_.conversion == Conversion::none) return;
    if (info_.dtype != DType::uint8 && info_.dtype != DType::uint16)
      refuse(concat(name(info_.dtype), " values of CMYK, YCbCr or premultiplied colour"));
    info_.dtype = DType::uint8;
    if (layout_.conversion == Conversion::cmyk) info_.channels = 3;
  }

  [[nodiscard]] std::int64_t count_colours(std::uint16_t photometric) const {
    switch (photometric) {
      case PHOTOMETRIC_MINISWHITE:
      case PHOTOMETRIC_MINISBLACK:
      case PHOTOMETRIC_PALETTE:
        return 1;
      case PHOTOMETRIC_RGB:
        return 3;
      case PHOTOMETRIC_YCBCR:
        return layout_.samples == 1 ? 1 : 3;
      case PHOTOMETRIC_SEPARATED:
        if (tag(TIFFTAG_INKSET) != INKSET_CMYK) refuse("inks other than CMYK");
        return 4;
      case PHOTOMETRIC_CIELAB:
      case PHOTOMETRIC_ICCLAB:
      case PHOTOMETRIC_ITULAB:
        refuse("Lab colour");
      default:
        refuse(concat("photometric interpretation ", photometric));
    }
  }

  void read_palette() {
    if (info_.dtype != DType::uint8) refuse(concat(name(info_.dtype), " palette indices"));
    std::array<const std::uint16_t*, 3> map{};
    if (TIFFGetField(tiff_.get(), TIFFTAG_COLORMAP, &map[0], &map[1], &map[2]) == 0)
      fail("it has no palette");
    Palette& palette = start_palette();
    for (std::size_t i = 0; i < std::size_t{1} << layout_.bits; ++i) {
      for (std::size_t c = 0; c < map.size(); ++c) palette[i][c] = static_cast<std::uint8_t>(map[c][i] >> 8U);
    }
  }

  void read_blocks() {
    const bool tiled = TIFFIsTiled(tiff_.get()) != 0;
    layout_.block_width = tiled ? tag<std::uint32_t>(TIFFTAG_TILEWIDTH) : info_.width;
    layout_.block_height =
        tiled ? tag<std::uint32_t>(TIFFTAG_TILELENGTH)
              : std::min<std::int64_t>(tag<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), info_.height);
    if (layout_.block_width == 0 || layout_.block_height == 0) fail("its strips or tiles are empty");
    check_pixels(layout_.block_width, layout_.block_height);
    const std::int64_t bytes = info_.width * info_.height * layout_.samples * layout_.value_bytes();
    if (bytes > kMaxBytes) refuse(concat("more than ", proto::format_bytes(kMaxBytes), " of values"));
    constexpr std::int64_t kAnyTile = std::int64_t{16} << 20;
    if (layout_.block_row_bytes() * layout_.block_height > std::clamp(4 * bytes, kAnyTile, kMaxBytes))
      refuse("tiles far larger than itself");
  }

  /// Throws BadSample unless all blocks of the current image lie within the file.
  void check_not_truncated() const {
    TIFF* tiff = tiff_.get();
    const std::uint64_t size = file_.bytes.size();
    const std::uint32_t blocks = TIFFIsTiled(tiff) != 0 ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    // A file has no room to list more blocks than it has bytes.
    for (std::uint32_t i = 0; i < std::min<std::uint64_t>(blocks, size); ++i) {
      const std::uint64_t bytes = TIFFGetStrileByteCount(tiff, i);
      if (bytes > size || TIFFGetStrileOffset(tiff, i) > size - bytes) fail_truncated(size);
    }
  }

  /// Uses libtiff's RGBA reader, which handles chroma subsampling and JPEG. Given the file's own orientation,
  /// it leaves the pixels as they are stored.
  Raster read_ycbcr(const Rect& window, Scratch& scratch) {
    auto* rgba8 = scratch.room<std::uint32_t>(info_.width * info_.height);
    std::fill_n(rgba8, info_.width * info_.height, 0);
    check(TIFFReadRGBAImageOriented(tiff_.get(), info_.width, info_.height, rgba8, tag(TIFFTAG_ORIENTATION),
                                    1) != 0);
    return Raster{reinterpret_cast<const std::uint8_t*>(rgba8), info_.width * kRgba8Bytes, kRgba8Bytes}.from(
        window);
  }

  Raster read_values(const Rect& window, Scratch& scratch) {
    const std::int64_t pixel_bytes = layout_.kept * layout_.value_bytes();
    std::uint8_t* out = scratch.room(window.width * window.height * pixel_bytes);
    std::uint32_t number = 0;
    for (std::int64_t plane = 0; plane < (layout_.planar ? layout_.kept : 1); ++plane) {
      for (std::int64_t top = 0; top < info_.height; top += layout_.block_height) {
        for (std::int64_t left = 0; left < info_.width; left += layout_.block_width) {
          const Rect block{left, top, layout_.block_width,
                           std::min(layout_.block_height, info_.height - top)};
          const std::uint8_t* rows = decode_block(number++, block.height);
          const std::int64_t first = std::max(left, window.left);
          const std::int64_t count = std::min(left + block.width, window.left + window.width) - first;
          const std::int64_t bottom = std::min(top + block.height, window.top + window.height);
          for (std::int64_t y = std::max(top, window.top); count > 0 && y < bottom; ++y) {
            const std::int64_t pixel = (y - window.top) * window.width + first - window.left;
            unpack(rows + (y - top) * layout_.block_row_bytes(), first - left, count, plane,
                   out + pixel * pixel_bytes);
          }
        }
      }
    }
    if (layout_.conversion == Conversion::none) return {out, window.width * pixel_bytes, pixel_bytes};
    convert(out, window.width * window.height);
    return {out, window.width * info_.channels, info_.channels};
  }

  const std::uint8_t* decode_block(std::uint32_t number, std::int64_t height) {
    const bool tiled = TIFFIsTiled(tiff_.get()) != 0;
    const std::int64_t bytes = layout_.block_row_bytes() * (tiled ? layout_.block_height : height);
    std::uint8_t* rows = block_.room(bytes);
    // The fax and JPEG decoders succeed on some damage, and leave rows unwritten.
    std::memset(rows, 0, bytes);
    check((tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff_.get(), number, rows, bytes) == bytes);
    return rows;
  }

  /// Copies `count` pixels of a block's row, from pixel `first` on, into whole pixels of the kept samples.
  void unpack(const std::uint8_t* row, std::int64_t first, std::int64_t count, std::int64_t plane,
              std::uint8_t* out) const {
    const Layout layout = layout_;
    const std::int64_t step = layout.block_samples();
    const std::int64_t samples = std::min(step, layout.kept);
    const std::int64_t bytes = layout.value_bytes();
    if (layout.bits < 8) {
      const int scale = info_.palette ? 1 : 255 / ((1 << layout.bits) - 1);
      for (std::int64_t x = 0; x < count; ++x) {
        for (std::int64_t s = 0; s < samples; ++s)
          out[x * layout.kept + plane + s] = scale * packed_value(row, (first + x) * step + s, layout.bits);
      }
    } else if (step == layout.kept) {
      std::memcpy(out, row + first * step * bytes, count * step * bytes);
    } else {
      for (std::int64_t x = 0; x < count; ++x)
        std::memcpy(out + (x * layout.kept + plane) * bytes, row + (first + x) * step * bytes,
                    samples * bytes);
    }
    for (std::int64_t x = 0; layout.inverted && plane == 0 && x < count; ++x) out[x * layout.kept] ^= 0xffU;
  }

  /// Converts CMYK to RGB, or premultiplied alpha to straight alpha. It works in place, takes the high byte
  /// of each value, and rounds as Pillow does.
  void convert(std::uint8_t* pixels, std::int64_t count) const {
    const std::int64_t bytes = layout_.value_bytes();
    const std::int64_t last = layout_.kept - 1;
    const std::uint8_t* in = pixels + bytes - 1;
    for (std::int64_t i = 0; i < count; ++i, in += layout_.kept * bytes) {
      const unsigned level = in[last * bytes];
      if (layout_.conversion == Conversion::cmyk) {
        for (std::int64_t c = 0; c < last; ++c)
          *pixels++ = 255 - level - multiply_levels(in[c * bytes], 255 - level);
      } else {
        for (std::int64_t c = 0; c < last; ++c)
          *pixels++ = level == 0 ? 0 : std::min(255U, in[c * bytes] * 255U / level);
        *pixels++ = level;
      }
    }
  }

  void check(bool succeeded) const {
    if (file_.overrun) fail_truncated(file_.bytes.size());
    if (succeeded) return;
    fail(concat("it is damaged before byte ", file_.position, ": ",
                error_[0] != '\0' ? proto::printable(error_.data()) : "its image data is short"));
  }

  /// Keeps the first error. Both handlers return 1 so that libtiff does not call its own, which print.
  static int on_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                      va_list values) {
    auto& error = static_cast<TiffCodec*>(self)->error_;
    if (error[0] == '\0') std::vsnprintf(error.data(), error.size(), format, values);
    return 1;
  }

  static int on_warning(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                        va_list /*values*/) {
    if (std::strstr(format, "Defining non-color channels") != nullptr)
      static_cast<TiffCodec*>(self)->undeclared_extras_ = true;
    return 1;
  }

  MemoryFile file_;
  std::array<char, 256> error_{};
  /// Whether libtiff has made up the ExtraSamples tag. Pillow takes the fourth sample of such a file as
  /// alpha.
  bool undeclared_extras_ = false;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
  Layout layout_;
  Scratch block_;
};

}  // namespace

std::unique_ptr<Codec> make_tiff_codec() { return std::make_unique<TiffCodec>(); }

}  // namespace stoker::daemon

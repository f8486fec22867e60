// An input is a byte that chooses the mode and a window, and then a BMP, PNM, GIF or TIFF file.

#include <gif_lib.h>
#include <tiffio.h>

#include <algorithm>

#include "daemon/codecs/image/image_decoder.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/images/harness.hpp"
#include "tests/support/images/jpeg_peers.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz::images_target {
namespace {

using namespace std::string_literals;

std::string noise(std::int64_t bytes) { return test::noise({bytes}, 1).bytes; }

std::string words(std::initializer_list<std::uint32_t> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(std::uint32_t)};
}

/// Returns a BMP file of 5 by 3 pixels.
std::string bmp(std::uint32_t bits, std::uint32_t compression, const std::string& tables,
                const std::string& pixels) {
  const auto size = static_cast<std::uint32_t>(tables.size());
  return "BM" + words({0, 0, 54 + size, 40, 5, 3, bits << 16U | 1U, compression, 0, 0, 0, size / 4, 0}) +
         tables + pixels;
}

std::string gif(bool interlaced) {
  std::string file;
  GifFileType* out = EGifOpen(
      &file,
      [](GifFileType* self, const GifByteType* bytes, int size) {
        static_cast<std::string*>(self->UserData)->append(bytes, bytes + size);
        return size;
      },
      nullptr);
  std::array<GifColorType, 4> colours{{{9, 8, 7}, {1, 2, 3}, {0, 0, 0}, {200, 0, 0}}};
  const ColorMapObject map{4, 2, false, colours.data()};
  EGifPutScreenDesc(out, 12, 11, 2, 0, &map);
  for (int frame = 0; frame < 2; ++frame) {
    EGifPutExtension(out, GRAPHICS_EXT_FUNC_CODE, 4, "\x01\0\0\x02");
    EGifPutImageDesc(out, 1, frame, 9, 10, interlaced, nullptr);
    EGifPutLine(out, reinterpret_cast<GifPixelType*>(noise(90).data()), 90);
  }
  EGifCloseFile(out, nullptr);
  return file;
}

struct TiffKind {
  int photometric;
  int samples;
  int bits;
  int compression;
  bool tiled = false;
  int planes = PLANARCONFIG_CONTIG;
};

std::string tiff(const TiffKind& kind) {
  const test::TempDir folder;
  TIFF* out = TIFFOpen((folder.path() / "seed").c_str(), kind.tiled ? "wb8" : "wl");
  const auto set = [&](std::uint32_t tag, auto... values) { TIFFSetField(out, tag, values...); };
  set(TIFFTAG_IMAGEWIDTH, 19);
  set(TIFFTAG_IMAGELENGTH, 18);
  set(TIFFTAG_ORIENTATION, kind.samples + 2);
  set(TIFFTAG_PHOTOMETRIC, kind.photometric);
  set(TIFFTAG_SAMPLESPERPIXEL, kind.samples);
  set(TIFFTAG_BITSPERSAMPLE, kind.bits);
  set(TIFFTAG_PLANARCONFIG, kind.planes);
  set(TIFFTAG_COMPRESSION, kind.compression);
  const std::array<std::uint16_t, 16> table{EXTRASAMPLE_ASSOCALPHA, 0x1234, 0xffff};
  if (kind.photometric == PHOTOMETRIC_PALETTE) set(TIFFTAG_COLORMAP, &table, &table, &table);
  if (kind.photometric <= PHOTOMETRIC_RGB && kind.samples % 2 == 0) set(TIFFTAG_EXTRASAMPLES, 1, &table);
  if (kind.compression == COMPRESSION_JPEG) set(TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  if (kind.tiled) set(TIFFTAG_TILEWIDTH, 16);
  set(kind.tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, 16);
  for (std::uint32_t i = 0; i < (kind.tiled ? TIFFNumberOfTiles(out) : TIFFNumberOfStrips(out)); ++i) {
    // Runs keep the file small, so that more mutations land in its tags.
    std::string block = noise(16);
    block.resize(kind.tiled ? TIFFTileSize(out) : TIFFVStripSize(out, i % 2 == 0 ? 16 : 2), 'x');
    (kind.tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip)(out, i, block.data(), std::ssize(block));
  }
  TIFFClose(out);
  return test::read_files(folder.path()).at(0);
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs{
      bmp(1, 0, noise(8), noise(12)),
      bmp(24, 0, {}, noise(48)),
      bmp(16, 3, words({0xf800, 0x7e0, 0x1f}), noise(36)),
      bmp(8, 1, noise(16), "\x02\x01\0\x03\x01\x02\x03\0\0\0\0\x02\x01\x01\x04\x02\0\x01"s),
      bmp(4, 2, noise(16), "\x05\x12\0\0\0\x05\x01\x23\x10\0\0\x01"s),
      "P1 3 2 010 1 1 0",
      "P3\n# note\n2 1\n1000\n1 20 300 1000 0 7\n",
      "P4 9 2 " + noise(4),
      "P5 3 2 65535 " + noise(12),
      "P6 3 2 255 " + noise(18),
      gif(false),
      gif(true),
      tiff({PHOTOMETRIC_MINISWHITE, 1, 1, COMPRESSION_CCITTFAX4}),
      tiff({PHOTOMETRIC_PALETTE, 1, 4, COMPRESSION_NONE}),
      tiff({PHOTOMETRIC_MINISBLACK, 2, 8, COMPRESSION_PACKBITS, true}),
      tiff({PHOTOMETRIC_RGB, 4, 16, COMPRESSION_LZW, false, PLANARCONFIG_SEPARATE}),
      tiff({PHOTOMETRIC_SEPARATED, 4, 8, COMPRESSION_ADOBE_DEFLATE, true}),
      tiff({PHOTOMETRIC_YCBCR, 3, 8, COMPRESSION_JPEG})};
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i].insert(0, 1, static_cast<char>(i));
  return inputs;
}

bool run(std::string_view input) {
  const std::uint8_t choice = take_byte(input);
  const auto mode = choice % 2 == 0 ? daemon::ImageMode::rgba : daemon::ImageMode::unchanged;
  // A copy of the exact size lets the sanitizer see a read past its end.
  const std::vector<std::uint8_t> file(input.begin(), input.end());
  daemon::ImageDecoder full;
  daemon::ImageInfo info;
  daemon::Raster whole;
  try {
    info = full.open(file, mode, false);
    if (info.width * info.height > 1 << 16) return false;
    whole = full.decode({0, 0, info.width, info.height});
  } catch (const common::BadSample&) {
    return false;
  }

  common::Draws draws(choice);
  const daemon::Rect window = test::random_window(info.width, info.height, draws);
  daemon::ImageDecoder partial;
  partial.open(file, mode, false);
  const daemon::Raster part = partial.decode(window);
  for (std::int64_t y = 0; y < window.height; ++y)
    STOKER_CHECK(std::equal(part.at(0, y), part.at(window.width, y), whole.from(window).at(0, y)));
  return true;
}

const Target target{"images", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::images_target

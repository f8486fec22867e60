#include <gif_lib.h>

#include <algorithm>
#include <cstring>

#include "daemon/codecs/image/formats/plain_codec.hpp"
#include "daemon/codecs/memory_file.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

class GifCodec final : public PlainCodec {
 public:
  GifCodec() : PlainCodec("GIF") {}

  ImageInfo open(std::span<const std::uint8_t> file) override {
    file_ = {file};
    int error = 0;
    gif_.reset(DGifOpen(&file_, on_read, &error));
    if (!gif_) fail_with(error);
    transparent_.reset();
    for (GifRecordType record = next_record(); record != IMAGE_DESC_RECORD_TYPE; record = next_record()) {
      if (file_.overrun) fail_truncated(file.size());
      if (record == TERMINATE_RECORD_TYPE) fail("it has no frame");
      if (record == EXTENSION_RECORD_TYPE) check(read_extension());
    }
    check(DGifGetImageHeader(gif_.get()) == GIF_OK);

    // As in Pillow, the canvas grows to hold a frame that reaches past it.
    const GifImageDesc& frame = gif_->Image;
    if (frame.Width == 0 || frame.Height == 0) fail("its first frame has no pixels");
    describe({std::max(gif_->SWidth, frame.Left + frame.Width),
              std::max(gif_->SHeight, frame.Top + frame.Height), 1});
    const ColorMapObject* map = frame.ColorMap != nullptr ? frame.ColorMap : gif_->SColorMap;
    const int colours = map != nullptr ? map->ColorCount : 0;
    Palette& palette = start_palette();
    for (int i = 0; i < colours; ++i)
      palette.at(i) = {map->Colors[i].Red, map->Colors[i].Green, map->Colors[i].Blue, 255};
    detect_grey_palette(colours);
    if (transparent_) palette[*transparent_][3] = 0;
    return info_;
  }

 private:
  struct Close {
    void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
  };

  /// Reads the whole first frame, so that finding damage does not depend on the crop.
  Raster read(const DecodeRequest& request, Scratch& scratch) override {
    std::uint8_t* canvas = scratch.room(info_.width * info_.height);
    std::memset(canvas, transparent_.value_or(0), info_.width * info_.height);
    const GifImageDesc& frame = gif_->Image;
    const auto read_rows = [&](int first, int step) {
      for (int y = first; y < frame.Height; y += step)
        check(DGifGetLine(gif_.get(), canvas + (frame.Top + y) * info_.width + frame.Left, frame.Width) ==
              GIF_OK);
    };
    if (frame.Interlace) {
      for (const auto& [first, step] : {std::pair{0, 8}, {4, 8}, {2, 4}, {1, 2}}) read_rows(first, step);
    } else {
      read_rows(0, 1);
    }
    check_not_truncated();
    return Raster{canvas, info_.width, 1}.from(request.window);
  }

  /// Skips the later frames to check that they are complete. The file's trailer may be missing or wrong.
  void check_not_truncated() {
    for (bool more = true; more;) {
      const GifRecordType record = next_record();
      if (record != IMAGE_DESC_RECORD_TYPE && record != EXTENSION_RECORD_TYPE) return;
      more = record == IMAGE_DESC_RECORD_TYPE ? skip_frame() : read_extension();
    }
    if (file_.overrun) fail_truncated(file_.bytes.size());
  }

  /// Returns UNDEFINED_RECORD_TYPE for a stray byte, and at the end of the file.
  GifRecordType next_record() {
    GifRecordType record = UNDEFINED_RECORD_TYPE;
    return DGifGetRecordType(gif_.get(), &record) == GIF_OK ? record : UNDEFINED_RECORD_TYPE;
  }

  bool read_extension() {
    int code = 0;
    GifByteType* block = nullptr;  // The block's length, followed by its bytes.
    if (DGifGetExtension(gif_.get(), &code, &block) != GIF_OK) return false;
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr && block[0] >= 4 && (block[1] & 1U) != 0)
      transparent_ = block[4];
    while (block != nullptr) {
      if (DGifGetExtensionNext(gif_.get(), &block) != GIF_OK) return false;
    }
    return true;
  }

  bool skip_frame() {
    if (DGifGetImageHeader(gif_.get()) != GIF_OK) return false;
    GifByteType* block = nullptr;
    do {
      if (DGifGetCodeNext(gif_.get(), &block) != GIF_OK) return false;
    } while (block != nullptr);
    return true;
  }

  void check(bool succeeded) const {
    if (!succeeded || file_.overrun) fail_with(gif_->Error);
  }

  [[noreturn]] void fail_with(int error) const {
    if (file_.overrun) fail_truncated(file_.bytes.size());
    const char* text = GifErrorString(error);
    fail(proto::concat("it is damaged before byte ", file_.position, ": ",
                       text != nullptr ? text : "bad data"));
  }

  static int on_read(GifFileType* gif, GifByteType* out, int size) {
    return static_cast<int>(MemoryFile::of(gif->UserData).read(out, size));
  }

  MemoryFile file_;
  std::unique_ptr<GifFileType, Close> gif_;
  std::optional<std::uint8_t> transparent_;
};

}  // namespace

std::unique_ptr<Codec> make_gif_codec() { return std::make_unique<GifCodec>(); }

}  // namespace stoker::daemon

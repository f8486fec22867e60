#include "daemon/codecs/image/jpeg/codec.hpp"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>

#include "common/errors.hpp"
#include "daemon/codecs/image/jpeg/decoder.hpp"
#include "daemon/codecs/image/jpeg/library.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr int kLosslessFrame = 3;  ///< The low bits of the start-of-frame markers of lossless files.

[[noreturn]] void throw_cut_short() { throw common::BadSample("the JPEG is cut short"); }

bool has_end_marker(const std::uint8_t* data, std::size_t size) {
  constexpr std::array<std::uint8_t, 2> kEnd{0xff, JPEG_EOI};
  if (size < kEnd.size()) return false;
  return std::equal(kEnd.begin(), kEnd.end(), data + size - kEnd.size()) ||
         memmem(data, size, kEnd.data(), kEnd.size()) != nullptr;
}

/// Converts CMYK in place. Like Pillow, it assumes that the inks are stored inverted, as Adobe's programs
/// write them.
void cmyk_to_rgba(std::uint8_t* pixel, std::int64_t count) {
  for (; count > 0; --count, pixel += kRgba8Bytes) {
    const std::uint8_t white = pixel[3];
    for (int c = 0; c < 3; ++c) pixel[c] = white - multiply_levels(255U - pixel[c], white);
    pixel[3] = 255;
  }
}

/// libjpeg reads every header, and decodes the files that Stoker's own decoder does not handle.
class JpegCodec final : public BaselineJpegCodec {
 public:
  ~JpegCodec() override { jpeg_destroy_decompress(&jpeg_); }

  ImageInfo open(std::span<const std::uint8_t> file) override {
    // A decompressor keeps its tables. If it were reused, a file that lacks tables would be decoded with
    // those of the file before it.
    jpeg_destroy_decompress(&jpeg_);
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    file_ = file;
    past_end_ = false;
    needed_more_ = false;
    guarded([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, file.data(), file.size());
      jpeg_save_markers(&jpeg_, kExifMarker, 0xffff);
      jpeg_read_header(&jpeg_, TRUE);
    });
    if (past_end_) throw_cut_short();
    if (jpeg_.data_precision != 8) refuse_precision();
    return {jpeg_.image_width, jpeg_.image_height, jpeg_.num_components == 1 ? 1 : 3};
  }

  std::span<const std::uint8_t> exif() override {
    for (auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      if (marker->data_length > 4 && std::memcmp(marker->data, "Exif", 4) == 0) {
        return {marker->data, marker->data_length};
      }
    }
    return {};
  }

  [[nodiscard]] std::int64_t max_shrink() const override { return jpeg::kSide; }

  bool check_baseline() override { return jpeg::describe(jpeg_, file_, frame_) && own_decoder_.open(frame_); }

  std::optional<Raster> decode_baseline(const Rect& window, Store* seek_indexes, Scratch& scratch) override {
    std::optional<Raster> pixels = own_decoder_.decode(window, 1, seek_indexes, scratch);
    return own_decoder_.met_out_of_range_block() ? std::nullopt : pixels;
  }

  Raster decode(const DecodeRequest& request, Scratch& scratch) override {
    const Rect& window = request.window;
    if (check_baseline()) {
      if (auto pixels = own_decoder_.decode(window, request.shrink, request.seek_indexes, scratch))
        return *pixels;
    }
    jpeg_.scale_denom = static_cast<unsigned>(request.shrink);
    if (has_end_marker(jpeg_.src->next_input_byte, jpeg_.src->bytes_in_buffer)) return read(window, scratch);
    // Finding a truncation must not depend on the crop, so a file with no end marker is read to its end. An
    // arithmetic decoder reads zeros past the end by design, so such a file is taken to be truncated.
    if (jpeg_.arith_code != FALSE) throw_cut_short();
    const Raster whole = read(
        {0, 0, divide_up(jpeg_.image_width, request.shrink), divide_up(jpeg_.image_height, request.shrink)},
        scratch);
    if (needed_more_ || !all_scans_seen()) throw_cut_short();
    return whole.from(window);
  }

 private:
  Raster read(const Rect& window, Scratch& scratch) {
    const bool cmyk = jpeg_.num_components == 4;
    jpeg_.out_color_space = cmyk ? JCS_CMYK : JCS_EXT_RGBA;
    std::int64_t left = 0;
    guarded([&] {
      jpeg_start_decompress(&jpeg_);
      left = crop_columns(window);
      if (window.top > 0) jpeg_skip_scanlines(&jpeg_, static_cast<JDIMENSION>(window.top));
    });

    // libjpeg-turbo writes aligned rows with stores that bypass the CPU's cache. These rows are read next, so
    // they are misaligned on purpose.
    constexpr std::int64_t kVectorBytes = 32;
    const std::int64_t row_bytes = divide_up(jpeg_.output_width * kRgba8Bytes, kVectorBytes) * kVectorBytes;
    std::uint8_t* rows = scratch.room(row_bytes * window.height + kRgba8Bytes) + kRgba8Bytes;
    guarded([&] { read_rows(rows, row_bytes, window.height); });
    if (cmyk) cmyk_to_rgba(rows, row_bytes / kRgba8Bytes * window.height);
    return {rows + (window.left - left) * kRgba8Bytes, row_bytes, kRgba8Bytes};
  }

  /// Narrows the output to the window and a margin, and returns its first column.
  std::int64_t crop_columns(const Rect& window) {
    // Progressive files are not cropped, because their blocks may be smoothed from their neighbours. Shrunk
    // rows are too short to be worth it.
    if (jpeg_.progressive_mode != FALSE || jpeg_.scale_denom > 1) return 0;
    // Chroma is interpolated from the next sample, unless a row has fewer than three.
    const std::int64_t margin = jpeg_.max_h_samp_factor == 1 ? 0 : 2 * jpeg_.max_h_samp_factor;
    const std::int64_t right =
        std::min<std::int64_t>(window.left + window.width + margin, jpeg_.output_width);
    auto left = static_cast<JDIMENSION>(std::max<std::int64_t>(window.left - margin, 0));
    auto width = static_cast<JDIMENSION>(right - left);
    jpeg_crop_scanline(&jpeg_, &left, &width);
    return left;
  }

  void read_rows(std::uint8_t* out, std::int64_t row_bytes, std::int64_t count) {
    std::array<JSAMPROW, 16> rows{};
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t wanted = std::min(std::ssize(rows), count - done);
      for (std::int64_t i = 0; i < wanted; ++i) rows[i] = out + (done + i) * row_bytes;
      const JDIMENSION got = jpeg_read_scanlines(&jpeg_, rows.data(), static_cast<JDIMENSION>(wanted));
      STOKER_CHECK(got > 0);
      done += got;
    }
  }

  [[nodiscard]] bool all_scans_seen() const {
    for (int c = 0; c < jpeg_.num_components; ++c) {
      // A component gets its table when its first scan starts.
      if (jpeg_.comp_info[c].quant_table == nullptr) return false;
      if (jpeg_.coef_bits == nullptr) continue;
      if (std::ranges::any_of(jpeg_.coef_bits[c], [](int missing) { return missing != 0; })) return false;
    }
    return true;
  }

  /// Runs calls into libjpeg. An error leaves them by longjmp, so they must own nothing with a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(error_jump_) != 0) fail();
    calls();
  }

  [[noreturn]] void refuse_precision() const {
    throw common::BadSample(
        proto::concat("the file is a ", jpeg_.data_precision, "-bit JPEG, and only 8-bit ones are read"));
  }

  [[noreturn]] void fail() {
    if (past_end_) throw_cut_short();
    if (errors_.msg_code == JERR_BAD_PRECISION) refuse_precision();
    if (errors_.msg_code == JERR_SOF_UNSUPPORTED && errors_.msg_parm.i[0] % 4 == kLosslessFrame) {
      throw common::BadSample("the file is a lossless JPEG, and only lossy ones are read");
    }
    std::array<char, JMSG_LENGTH_MAX> text{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), text.data());
    throw common::BadSample(proto::concat("the JPEG cannot be decoded: ", text.data()));
  }

  [[noreturn]] static void on_error(j_common_ptr jpeg) {
    std::longjmp(static_cast<JpegCodec*>(jpeg->client_data)->error_jump_, 1);
  }

  /// Damage that libjpeg can recover from is accepted silently, as in Pillow.
  static void on_message(j_common_ptr jpeg, int /*level*/) {
    auto& self = *static_cast<JpegCodec*>(jpeg->client_data);
    const int code = jpeg->err->msg_code;
    if (code == JWRN_JPEG_EOF) self.past_end_ = true;
    if (self.past_end_ && (code == JWRN_HIT_MARKER || code == JWRN_MUST_RESYNC)) self.needed_more_ = true;
  }

  std::span<const std::uint8_t> file_;
  jpeg::Frame frame_;
  jpeg::Decoder own_decoder_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf error_jump_{};
  bool past_end_ = false;     ///< Whether libjpeg read past the last byte, if only to fill its bit buffer.
  bool needed_more_ = false;  ///< Whether libjpeg needed data from past the last byte.
};

}  // namespace

std::unique_ptr<BaselineJpegCodec> make_baseline_jpeg_codec() { return std::make_unique<JpegCodec>(); }

std::unique_ptr<Codec> make_jpeg_codec() { return make_baseline_jpeg_codec(); }

}  // namespace stoker::daemon

#include <memory>
#include <utility>

#include "common/errors.hpp"
#include "common/ring/activity.hpp"
#include "daemon/codecs/image/image_decoder.hpp"
#include "daemon/pipeline/op.hpp"
#include "daemon/pipeline/shared_decode.hpp"
#include "daemon/sources/source.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// An image file, of which only the header is read until the pending image asks for its pixels.
class EncodedImage final : public PixelSource {
 public:
  /// With `draft`, the file may be decoded at a smaller size, which changes the result's pixels. That size
  /// differs from view to view, so such an image shares nothing.
  EncodedImage(OpSignature& signature, ImageMode mode, bool exif, bool draft)
      : file_(std::exchange(signature.shared_decode, nullptr)),
        shared_(file_ && !draft),
        decoding_(proto::Stage::decode, signature.op),
        mode_(mode),
        exif_(exif),
        draft_(draft),
        annotated_by_(std::exchange(signature.annotated_by, nullptr)) {
    if (!shared_) file_ = std::make_shared<SharedDecode>();
    if (!file_->decoder) file_->decoder.emplace(signature.stores);
    decoder_ = &*file_->decoder;
  }

  ImageInfo open(std::span<const std::uint8_t> file) {
    if (!shared_ || !file_->info) file_->info = decoder_->open(file, mode_, exif_);
    if (annotated_by_ != nullptr) check_size(*file_->info);
    return *file_->info;
  }

  [[nodiscard]] std::int64_t max_shrink() const override { return draft_ ? decoder_->max_shrink() : 1; }
  Rect shrink(std::int64_t factor) override { return decoder_->shrink(factor); }

  void read(const Rect& window) override {
    // A later op may be what needs the pixels, but the time counts as decoding.
    const common::Activity::Guard activity_guard;
    decoding_.enter();
    if (!shared_) {
      pixels_ = decoder_->decode(window);
      return;
    }
    const ImageInfo& whole = file_->info.value();
    if (!file_->pixels) file_->pixels = decoder_->decode({0, 0, whole.width, whole.height});
    pixels_ = file_->pixels->from(window);
  }

  Raster frame(std::int64_t /*index*/) override { return pixels_; }

 private:
  /// Boxes that were drawn on an image of another size or orientation would miss their objects.
  void check_size(const ImageInfo& info) const {
    const std::optional<proto::Shape> shape = annotated_by_->annotated_shape();
    if (!shape || *shape == proto::Shape{info.height, info.width}) return;
    const bool is_turned = *shape == proto::Shape{info.width, info.height};
    throw common::BadSample(proto::concat(
        "the image is ", info.width, " wide and ", info.height, " high, but its annotations give the width ",
        (*shape)[1], " and the height ", (*shape)[0], ": ",
        is_turned ? proto::concat("if it has an EXIF orientation, give decode_image exif=",
                                  exif_ ? "False" : "True")
                  : "if it was resized, scale its annotations too"));
  }

  std::shared_ptr<SharedDecode> file_;
  ImageDecoder* decoder_ = nullptr;
  bool shared_;
  common::Activity decoding_;
  ImageMode mode_;
  bool exif_;
  bool draft_;
  const Source* annotated_by_;
  Raster pixels_;
};

Op compile_decode_image(const proto::Arguments& arguments, OpSignature& signature) {
  auto mode = static_cast<ImageMode>(arguments.choice("mode"));
  if (arguments.flag("clip_grey") && mode == ImageMode::rgb) mode = ImageMode::clipped_rgb;
  signature.need_file();
  const bool is_text = signature.type.kind == proto::FieldKind::text;

  signature.type = {
      proto::FieldKind::tensor, proto::DType::uint8, {proto::kVaries, proto::kVaries, channels_of(mode)}};
  if (mode == ImageMode::unchanged) signature.type.dtype.reset();
  const auto image =
      std::make_shared<EncodedImage>(signature, mode, arguments.flag("exif"), arguments.flag("draft"));
  const auto decode = [image](SampleBuilder& sample, common::Draws&) {
    sample.start(image->open(file_bytes(sample, "decode_image")), *image);
  };
  return suggesting_read_file(decode, is_text);
}

}  // namespace

OpDefinition define_decode_image() {
  return {.schema = {"decode_image",
                     "Decodes an image file to (H, W, C).",
                     {// The choices are in the order of ImageMode.
                      Parameter::choice("mode", {"RGB", "L", "RGBA", "unchanged"}).by_default("RGB"),
                      Parameter::flag("exif").by_default(false), Parameter::flag("draft").by_default(false),
                      // stoker.torch sets this to get exactly Pillow's pixels.
                      Parameter::flag("clip_grey").by_default(false).internal()}},
          .traits = {.decodes = true,
                     .decodes_images = true,
                     .treats_as_image = true,
                     .layout = LayoutEffect::hwc,
                     .shape = ShapeEffect::one_shape},
          .compile = compile_decode_image};
}

}  // namespace stoker::daemon

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {
namespace {

Op compile_decode_image(const proto::Arguments& arguments, OpSignature& signature) {
  auto mode = static_cast<ImageMode>(arguments.choice("mode"));
  if (arguments.flag("clip_grey") && mode == ImageMode::rgb) mode = ImageMode::clipped_rgb;
  const bool exif = arguments.flag("exif");
  const bool draft = arguments.flag("draft");
  signature.need_file();

  signature.type = {
      proto::FieldKind::tensor, proto::DType::uint8, {proto::kVaries, proto::kVaries, channels_of(mode)}};
  if (mode == ImageMode::unchanged) signature.type.dtype.reset();
  return [=](SampleBuilder& sample, common::Draws&) { sample.open_image(mode, exif, draft); };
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

#include <array>

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

Op make_decode_image(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({"mode", "exif", "draft", "clip_grey"});
  constexpr std::array<std::string_view, 4> kModes{"RGB", "L", "RGBA", "unchanged"};
  auto mode = static_cast<ImageMode>(arguments.choice("mode", kModes, 0));
  // This option is private: stoker.torch sets it to get exactly Pillow's pixels.
  if (arguments.flag("clip_grey", false) && mode == ImageMode::rgb) mode = ImageMode::clipped_rgb;
  const bool exif = arguments.flag("exif", false);
  const bool draft = arguments.flag("draft", false);
  form.need_file();

  form.type = {
      proto::FieldKind::tensor, proto::DType::uint8, {proto::kVaries, proto::kVaries, channels_of(mode)}};
  if (mode == ImageMode::unchanged) form.type.dtype.reset();
  return [=](SampleBuilder& sample, common::Draws&) { sample.open_image(mode, exif, draft); };
}

}  // namespace stoker::daemon

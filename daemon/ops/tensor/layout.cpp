#include "daemon/pipeline/op.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

LayoutEffect layout_effect_of(const proto::Document& order) {
  if (order.text() == "CTHW") return LayoutEffect::cthw;
  return order.text() == "CHW" || order.text() == "TCHW" ? LayoutEffect::chw : LayoutEffect::hwc;
}

ImageLayout layout_after(LayoutEffect effect) {
  if (effect == LayoutEffect::cthw) return ImageLayout::cthw;
  return effect == LayoutEffect::chw ? ImageLayout::chw : ImageLayout::hwc;
}

Op compile_layout(const proto::Arguments& arguments, OpSignature& signature) {
  const ImageLayout layout = layout_after(layout_effect_of(arguments["order"]));
  const Size size = signature.size();
  if (const std::string order = arguments.text("order"); order.size() == 4 && !signature.frame_axis) {
    throw proto::BadSpec(proto::concat("layout: the order \"", order,
                                       "\" is for the clips of decode_video, not for ",
                                       to_string(signature.type), R"(: use "CHW" or "HWC")"));
  }
  const PendingImage::Axes axes{.frames = signature.frames()};
  signature.type.shape = image_shape(size, signature.channels(), axes, layout);
  signature.layout = layout;
  return [layout](SampleBuilder& sample, common::Draws&) { sample.image().set_layout(layout); };
}

}  // namespace

OpDefinition define_layout() {
  return {.schema = {"layout",
                     "Puts an image's or a clip's channels first or last.",
                     {Parameter::choice("order", {"CHW", "HWC", "TCHW", "CTHW", "THWC"})}},
          .traits = {.treats_as_image = true, .depends_on_layout = true, .layout = LayoutEffect::hwc},
          .refine_traits = [](const proto::Document& options,
                              OpTraits& traits) { traits.layout = layout_effect_of(options["order"]); },
          .compile = compile_layout};
}

}  // namespace stoker::daemon

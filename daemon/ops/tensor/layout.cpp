#include "daemon/pipeline/op.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

LayoutEffect layout_effect_of(const proto::Document& order) {
  if (order.text() == "CTHW") return LayoutEffect::cthw;
  return order.text() == "CHW" || order.text() == "TCHW" ? LayoutEffect::chw : LayoutEffect::hwc;
}

Op compile_layout(const proto::Arguments& arguments, OpSignature& signature) {
  const LayoutEffect effect = layout_effect_of(arguments["order"]);
  const auto [height, width] = signature.size();
  if (const std::string order = arguments.text("order"); order.size() == 4 && !signature.frame_axis) {
    throw proto::BadSpec(proto::concat("layout: the order \"", order,
                                       "\" is for the clips of decode_video, not for ",
                                       to_string(signature.type), R"(: use "CHW" or "HWC")"));
  }
  const bool planar = effect != LayoutEffect::hwc;
  const bool planes_span_frames = effect == LayoutEffect::cthw;
  const PendingImage::Axes axes{.frames = signature.frames()};
  signature.type.shape = image_shape({height, width}, signature.channels(), axes, planar, planes_span_frames);
  signature.planar = planar;
  signature.planes_span_frames = planes_span_frames;
  return
      [=](SampleBuilder& sample, common::Draws&) { sample.image().set_planar(planar, planes_span_frames); };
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

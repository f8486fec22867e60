#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {
namespace {

Op compile_layout(const proto::Arguments& arguments, OpSignature& signature) {
  const bool planar = arguments.text("order") == "CHW";
  const auto [height, width] = signature.size();
  const std::int64_t channels = signature.channels();
  const proto::Shape frame =
      planar ? proto::Shape{channels, height, width} : proto::Shape{height, width, channels};
  signature.type.shape = signature.frame_axis ? frame.stacked(signature.type.shape[0]) : frame;
  signature.planar = planar;
  return [planar](SampleBuilder& sample, common::Draws&) { sample.image().set_planar(planar); };
}

}  // namespace

OpDefinition define_layout() {
  return {.schema = {"layout",
                     "Puts an image's channels first (CHW) or last (HWC).",
                     {Parameter::choice("order", {"CHW", "HWC"})}},
          .traits = {.treats_as_image = true, .depends_on_layout = true, .layout = LayoutEffect::hwc},
          .refine_traits =
              [](const proto::Document& options, OpTraits& traits) {
                if (options["order"].text() == "CHW") traits.layout = LayoutEffect::chw;
              },
          .compile = compile_layout};
}

}  // namespace stoker::daemon

#include <array>

#include "common/errors.hpp"
#include "daemon/image/geometry.hpp"
#include "daemon/pipeline/op.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

Op compile_follow(const proto::Arguments& arguments, OpSignature& signature) {
  const std::string leader = arguments.text("field");
  const std::array fill{arguments.number("fill")};
  if (signature.geometry_logs == nullptr || !signature.geometry_logs->contains(leader))
    arguments.refuse("field", "the name of another field");
  const GeometryLog& log = signature.geometry_logs->at(leader);
  signature.set_size(log.size.value_or(signature.size()));

  return [leader, fill, &log](SampleBuilder& sample, common::Draws&) {
    for (const GeometryStep& step : log.steps) {
      PendingImage& mask = sample.image();
      if (const Size own = mask.size(); own != step.from) {
        throw common::BadSample(proto::concat("follow: the mask is (", own.height, ", ", own.width,
                                              ") where \"", leader, "\" is (", step.from.height, ", ",
                                              step.from.width, "): they must have one size"));
      }
      repeat_on_mask(mask, step, fill);
    }
  };
}

}  // namespace

OpDefinition define_follow() {
  return {.schema = {"follow",
                     "Crops, pads, flips and resizes a mask as another field was.",
                     {Parameter::text("field"), Parameter::number("fill", -1e18, 1e18).by_default(0)}},
          .traits = {.follows_field = true,
                     .geometry = true,
                     .treats_as_image = true,
                     .depends_on_layout = true,
                     .shape = ShapeEffect::unknown_if_ragged},
          .compile = compile_follow};
}

}  // namespace stoker::daemon

#include "daemon/image/warps.hpp"
#include "daemon/ops/geometry/shared.hpp"

namespace stoker::daemon {
namespace {

Op compile_random_rotation(const proto::Arguments& arguments, OpSignature& signature) {
  const Range degrees = read_angles(arguments, "degrees");
  const Filter filter = read_warp_filter(arguments, signature);
  const bool expand = arguments.flag("expand");
  const std::optional<Point> centre = read_centre(arguments);
  const std::vector<double> fill = read_fill(arguments, signature);
  if (expand) signature.set_ragged();
  return [=](SampleBuilder& sample, common::Draws& draws) {
    rotate_image(sample.image(), {degrees.draw(draws), expand, centre}, filter, fill);
  };
}

}  // namespace

OpDefinition define_random_rotation() {
  return {.schema = {"random_rotation",
                     "Turns an image anticlockwise by a random angle.",
                     {Parameter::numbers("degrees"), warp_interpolation_parameter().by_default("nearest"),
                      Parameter::flag("expand").by_default(false), Parameter::numbers("center").optional(),
                      Parameter::numbers("fill").by_default(0)}},
          .traits = geometry_traits(ShapeEffect::unchanged),
          .refine_traits =
              [](const proto::Document& options, OpTraits& traits) {
                if (options["expand"].boolean() == true) traits.shape = ShapeEffect::ragged;
              },
          .compile = compile_random_rotation};
}

}  // namespace stoker::daemon

#include "daemon/ops/geometry/shared.hpp"

#include "proto/text.hpp"

namespace stoker::daemon {

Size read_size(const proto::Arguments& arguments) {
  const std::vector<std::int64_t> sides = arguments.integers("size");
  if (sides.empty() || sides.size() > 2) arguments.refuse("size", "one number, or a height and a width");
  if (sides.front() * sides.back() > kMaxPixels) {
    arguments.refuse("size", proto::concat("at most ", kMaxPixels, " pixels in all"));
  }
  return {sides.front(), sides.back()};
}

Parameter interpolation_parameter() {
  // The choices are in the order of Filter.
  return Parameter::choice("interpolation", {"nearest", "bilinear", "bicubic", "box", "hamming", "lanczos"})
      .by_default("bilinear");
}

Resampling read_resampling(const proto::Arguments& arguments) {
  const Resampling how{static_cast<Filter>(arguments.choice("interpolation")), arguments.flag("antialias"),
                       arguments.flag("exact")};
  if (!how.antialias && how.exact)
    arguments.refuse("antialias", "true where exact is, since Pillow always antialiases");
  if (!how.antialias && how.filter > Filter::bicubic)
    arguments.refuse("antialias", "true for this interpolation");
  return how;
}

Padding read_padding(const proto::Arguments& arguments) {
  if (!arguments.has("padding")) return {};
  const std::vector<std::int64_t> sides = arguments.integers("padding");
  const std::size_t count = sides.size();
  if (count != 1 && count != 2 && count != 4) {
    arguments.refuse("padding",
                     "one number, two (left and right, top and bottom) or four (left, top, right, bottom)");
  }
  return {sides[0], sides[1 % count], sides[2 % count], sides[3 % count]};
}

Range read_angles(const proto::Arguments& arguments, std::string_view name) {
  const std::vector<double> angles = arguments.numbers(name);
  if (angles.size() == 1 && angles[0] >= 0) return {-angles[0], angles[0]};
  if (angles.size() != 2 || angles[0] > angles[1])
    arguments.refuse(name, "one number that is not negative, or two with the lower one first");
  return {angles[0], angles[1]};
}

std::optional<Point> read_centre(const proto::Arguments& arguments) {
  if (!arguments.has("center")) return std::nullopt;
  const std::vector<double> centre = arguments.numbers("center");
  if (centre.size() != 2 || std::abs(centre[0]) + std::abs(centre[1]) > kMaxPixels)
    arguments.refuse("center", "a pixel's x and y");
  return Point{centre[0], centre[1]};
}

Filter read_warp_filter(const proto::Arguments& arguments, const OpSignature& signature) {
  const auto filter = static_cast<Filter>(arguments.choice("interpolation"));
  if (filter != Filter::nearest && signature.type.dtype.value_or(proto::DType::uint8) != proto::DType::uint8)
    arguments.refuse(
        "interpolation",
        "\"nearest\" for images that are not uint8, unless the op comes before normalize and cast");
  return filter;
}

}  // namespace stoker::daemon

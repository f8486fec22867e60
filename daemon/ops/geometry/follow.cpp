#include <array>

#include "common/errors.hpp"
#include "daemon/pipeline/op.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

Op make_follow(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({"field", "fill"});
  const std::string leader = arguments.text("field");
  const std::array fill{arguments.number("fill", -1e18, 1e18, 0)};
  if (form.trails == nullptr || !form.trails->contains(leader))
    arguments.refuse("field", "the name of another field");
  const GeometryLog& trail = form.trails->at(leader);
  form.set_size(trail.size.value_or(form.size()));

  return [leader, fill, &trail](SampleBuilder& sample, common::Draws&) {
    for (const GeometryLog::Step& step : trail.steps) {
      if (const Size own = sample.size(); own != step.from) {
        throw common::BadSample(proto::concat("follow: the mask is (", own.height, ", ", own.width,
                                              ") where \"", leader, "\" is (", step.from.height, ", ",
                                              step.from.width, "): they must have one size"));
      }
      if (const auto* window = std::get_if<Rect>(&step.action)) {
        sample.crop(*window);
      } else if (const auto* pad = std::get_if<GeometryLog::Pad>(&step.action)) {
        sample.pad(pad->padding, pad->mode, fill);
      } else if (const auto* size = std::get_if<Size>(&step.action)) {
        sample.resize(*size, Filter::nearest);
      } else {
        sample.flip();
      }
    }
  };
}

}  // namespace stoker::daemon

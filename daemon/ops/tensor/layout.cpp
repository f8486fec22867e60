#include <array>

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

Op make_layout(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({"order"});
  constexpr std::array<std::string_view, 2> kOrders{"CHW", "HWC"};
  const bool planar = arguments.choice("order", kOrders) == 0;
  const auto [height, width] = form.size();
  const std::int64_t channels = form.channels();
  form.type.shape = planar ? proto::Shape{channels, height, width} : proto::Shape{height, width, channels};
  form.planar = planar;
  return [planar](SampleBuilder& sample, common::Draws&) { sample.lay_out(planar); };
}

}  // namespace stoker::daemon

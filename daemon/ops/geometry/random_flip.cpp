#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

Op make_random_flip(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({"p"});
  const double chance = arguments.number("p", 0, 1, 0.5);
  form.need_image();
  return [chance](SampleBuilder& sample, common::Draws& draws) {
    if (draws.uniform() < chance) sample.flip();
  };
}

}  // namespace stoker::daemon

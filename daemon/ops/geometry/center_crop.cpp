#include <algorithm>
#include <array>

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {
namespace {

constexpr std::array kBlack{0.0};

/// Half of `spare`, rounded to even as Python rounds.
std::int64_t half(std::int64_t spare) { return spare / 2 + (spare % 4 == 3 ? 1 : 0); }

}  // namespace

Op make_center_crop(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({"size"});
  const Size size = read_size(arguments);
  form.set_size(size);
  return [size](SampleBuilder& sample, common::Draws&) {
    const Size image = sample.size();
    const Size kept{std::min(size.height, image.height), std::min(size.width, image.width)};
    sample.crop({half(image.width - kept.width), half(image.height - kept.height), kept.width, kept.height});
    const Size lack{size.height - kept.height, size.width - kept.width};
    sample.pad({lack.width / 2, lack.height / 2, (lack.width + 1) / 2, (lack.height + 1) / 2},
               PaddingMode::constant, kBlack);
  };
}

}  // namespace stoker::daemon

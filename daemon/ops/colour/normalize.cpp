#include <algorithm>
#include <vector>

#include "daemon/pipeline/op.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

std::vector<float> read_floats(const proto::Arguments& arguments, std::string_view name) {
  const std::vector<double> numbers = arguments.numbers(name);
  if (numbers.empty()) arguments.refuse(name, "one number, or one for each channel");
  return {numbers.begin(), numbers.end()};
}

}  // namespace

Op make_normalize(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({"mean", "std"});
  ValueMap map{proto::DType::float32, read_floats(arguments, "mean"), read_floats(arguments, "std")};
  if (std::ranges::count(map.deviation, 0.F) != 0) arguments.refuse("std", "other than zero");
  form.need_numbers();

  const std::size_t count = std::max(map.mean.size(), map.deviation.size());
  if (count > 1) {
    // Each value of a vector is a channel of its own.
    std::int64_t channels = form.type.shape.rank() == 1 ? form.type.shape[0] : form.channels();
    if (channels == proto::kVaries) channels = static_cast<std::int64_t>(count);
    const auto broadcast = [&](std::string_view name, std::vector<float>& values) {
      if (values.size() != 1 && std::ssize(values) != channels) {
        arguments.refuse(name,
                         proto::concat("one number, or one for each channel of ", to_string(form.type)));
      }
      values.resize(count, float{values.front()});
    };
    broadcast("mean", map.mean);
    broadcast("std", map.deviation);
  }
  form.type.dtype = map.to;
  return [map](SampleBuilder& sample, common::Draws&) { sample.map_values(map); };
}

}  // namespace stoker::daemon

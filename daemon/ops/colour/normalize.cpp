#include <algorithm>
#include <vector>

#include "common/errors.hpp"
#include "daemon/pipeline/op.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

std::vector<float> read_floats(const proto::Arguments& arguments, std::string_view name) {
  const std::vector<double> numbers = arguments.numbers(name);
  if (numbers.empty()) arguments.refuse(name, "one number, or one for each channel");
  return {numbers.begin(), numbers.end()};
}

Op compile_normalize(const proto::Arguments& arguments, OpSignature& signature) {
  ValueMap map{proto::DType::float32, read_floats(arguments, "mean"), read_floats(arguments, "std")};
  if (std::ranges::count(map.deviation, 0.F) != 0) arguments.refuse("std", "other than zero");
  signature.need_numbers();

  const std::size_t count = std::max(map.mean.size(), map.deviation.size());
  if (count > 1) {
    // Each value of a vector is a channel of its own.
    std::int64_t channels = signature.type.shape.rank() == 1 ? signature.type.shape[0] : signature.channels();
    if (channels == proto::kVaries) channels = static_cast<std::int64_t>(count);
    const auto broadcast = [&](std::string_view name, std::vector<float>& values) {
      if (values.size() != 1 && std::ssize(values) != channels) {
        arguments.refuse(name,
                         proto::concat("one number, or one for each channel of ", to_string(signature.type)));
      }
      values.resize(count, float{values.front()});
    };
    broadcast("mean", map.mean);
    broadcast("std", map.deviation);
  }
  signature.type.dtype = map.to;
  return [map](SampleBuilder& sample, common::Draws&) {
    if (map.channels() > 1 && sample.values_by_channel().channels() != map.channels()) {
      throw common::BadSample(proto::concat("normalize has values for ", map.channels(),
                                            " channels, but the sample's shape is ",
                                            to_string(sample.shape())));
    }
    sample.values().map_values(map);
  };
}

}  // namespace

OpDefinition define_normalize() {
  return {.schema = {"normalize",
                     "Converts to float32 as (x - mean) / std, after scaling integers to 0..1.",
                     {Parameter::numbers("mean"), Parameter::numbers("std")}},
          .traits = {.depends_on_layout = true},
          .refine_traits =
              [](const proto::Document& options, OpTraits& traits) {
                traits.inverse_scale = numbers_in(options["std"]);
                traits.inverse_offset = numbers_in(options["mean"]);
              },
          .compile = compile_normalize};
}

}  // namespace stoker::daemon

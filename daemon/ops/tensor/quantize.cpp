#include <array>

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

Op make_quantize(const proto::Arguments& arguments, OpSignature& form) {
  arguments.allow({"scale", "zero_point", "dtype"});
  constexpr std::array<std::string_view, 2> kTypes{"int8", "uint8"};
  const bool is_signed = arguments.choice("dtype", kTypes, 0) == 0;
  const std::int64_t lowest = is_signed ? -128 : 0;
  ValueMap map{is_signed ? proto::DType::int8 : proto::DType::uint8, {}, {}};
  map.scale = arguments.number("scale", 1e-30, 1e30);
  map.zero_point = static_cast<int>(arguments.integer("zero_point", lowest, lowest + 255));
  form.need_numbers();
  form.type.dtype = map.to;
  return [map](SampleBuilder& sample, common::Draws&) { sample.map_values(map); };
}

}  // namespace stoker::daemon

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {
namespace {

Op compile_quantize(const proto::Arguments& arguments, OpSignature& signature) {
  const bool is_signed = arguments.text("dtype") == "int8";
  const std::int64_t lowest = is_signed ? -128 : 0;
  ValueMap map{is_signed ? proto::DType::int8 : proto::DType::uint8, {}, {}};
  map.scale = arguments.number("scale");
  map.zero_point = static_cast<int>(arguments.integer("zero_point", lowest, lowest + 255));
  signature.need_numbers();
  signature.type.dtype = map.to;
  return [map](SampleBuilder& sample, common::Draws&) { sample.values().map_values(map); };
}

}  // namespace

OpDefinition define_quantize() {
  return {.schema = {"quantize",
                     "Converts to int8 or uint8 as round(x / scale) + zero_point.",
                     {Parameter::number("scale", 1e-30, 1e30), Parameter::integer("zero_point"),
                      Parameter::choice("dtype", {"int8", "uint8"}).by_default("int8")}},
          .refine_traits =
              [](const proto::Document& options, OpTraits& traits) {
                const double scale = options["scale"].number().value_or(1);
                traits.inverse_scale = {scale};
                traits.inverse_offset = {-scale * options["zero_point"].number().value_or(0)};
              },
          .compile = compile_quantize};
}

}  // namespace stoker::daemon

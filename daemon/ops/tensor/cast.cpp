#include "daemon/changed_values.hpp"
#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {
namespace {

Op compile_cast(const proto::Arguments& arguments, OpSignature& signature) {
  const ValueMap unchecked{static_cast<proto::DType>(arguments.choice("dtype")), {}, {}};
  ValueMap map = unchecked;
  map.warning = std::make_shared<SampleWarning>();
  if (is_list(signature.type.kind)) signature.type.kind = proto::FieldKind::ragged;
  signature.type.dtype = map.to;
  return [map, unchecked, values = std::make_shared<Scratch>()](SampleBuilder& sample, common::Draws&) {
    // Samples of uint8 are mapped through a table of all 256 levels, so the map would warn of a level that
    // the sample may not have. Their own values are checked instead. An image is not computed for that,
    // because it may still be encoded, and later ops choose what is decoded.
    const bool has_levels = sample.dtype() == proto::DType::uint8 && map.must_check(sample.dtype());
    if (!has_levels || sample.shape().rank() == 3 || sample.has_frame_axis())
      return sample.values().map_values(map);
    const auto count = static_cast<std::int64_t>(sample.shape().elements());
    auto* computed = values->room<std::byte>(count);
    sample.write(computed);
    map.check(computed, sample.dtype(), count);
    sample.values().map_values(unchecked);
  };
}

}  // namespace

OpDefinition define_cast() {
  return {.schema = {"cast",
                     "Converts values to another dtype, as NumPy's astype does.",
                     {Parameter::choice("dtype", {proto::kDTypeNames.begin(), proto::kDTypeNames.end()})}},
          .compile = compile_cast};
}

}  // namespace stoker::daemon

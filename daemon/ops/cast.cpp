#include "daemon/changed_values.hpp"
#include "daemon/ops/op.hpp"

namespace stoker::daemon {

Op make_cast(const proto::Arguments& arguments, Form& form) {
  arguments.allow({"dtype"});
  ValueMap map{static_cast<proto::DType>(arguments.choice("dtype", proto::kDTypeNames)), {}, {}};
  map.warning = std::make_shared<SampleWarning>();
  if (is_list(form.type.kind)) form.type.kind = proto::FieldKind::ragged;
  form.type.dtype = map.to;
  return [map, values = std::make_shared<Scratch>()](Editor& sample, common::Draws&) {
    if (map.is_checked_by_op(sample.dtype()) && map.must_check(sample.dtype())) {
      const auto count = static_cast<std::int64_t>(sample.shape().elements());
      auto* computed = values->room<std::byte>(count * bytes_of(sample.dtype()));
      sample.write(computed);
      map.check(computed, sample.dtype(), count);
    }
    sample.map_values(map);
  };
}

}  // namespace stoker::daemon

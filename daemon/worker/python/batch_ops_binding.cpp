#include "daemon/worker/python/batch_ops_binding.hpp"

#include "common/python/convert.hpp"
#include "daemon/pipeline/batch_ops.hpp"
#include "daemon/worker/python/arrays.hpp"

namespace stoker::daemon {
namespace {

void apply_to_arrays(const BatchOps& ops, std::size_t index, const nb::dict& arrays, const nb::set& bfloat16,
                     std::uint64_t key) {
  std::vector<std::string> names;
  for (const nb::handle name : arrays.keys()) names.push_back(to_utf8_string(name));
  BatchFields fields;
  for (const std::string& field : ops.signature().fields) {
    const nb::object name = common::to_str(field);
    if (!arrays.contains(name)) refuse_missing_batch_field(field, names);
    if (arrays[name].is_none()) refuse_unstacked_batch_field(field);
    const common::TensorView view = view_of(arrays[name]);
    fields[field] = {bfloat16.contains(name) ? proto::DType::bfloat16 : view.dtype, view.shape,
                     const_cast<std::byte*>(view.data)};
  }
  const common::Activity::Guard activity_guard;
  ops.apply(index, fields, key);
}

}  // namespace

void bind_batch_ops(nb::module_& module) {
  nb::class_<BatchOps>(module, "BatchOps")
      .def("__init__",
           [](BatchOps* self, const nb::list& ops) {
             new (self) BatchOps(common::to_document(ops).list().value());
           })
      .def("apply", apply_to_arrays)
      .def_static("key_of", &BatchOps::key_of);
}

}  // namespace stoker::daemon

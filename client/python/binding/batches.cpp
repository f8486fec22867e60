#include "client/python/binding/batches.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "common/python/convert.hpp"

namespace stoker::client {
namespace {

struct PyExtent {
  std::shared_ptr<std::byte> memory;
  std::uint64_t bytes;
};

std::optional<PyExtent> extent_of(const PyBatch& self) {
  if (!self.data->lease) return std::nullopt;
  return PyExtent{self.data->memory, self.data->extent_bytes};
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const BatchData& data = *nb::inst_ptr<PyBatch>(self)->data;
  return PyBuffer_FillInfo(view, self, data.memory.get(), static_cast<Py_ssize_t>(data.bytes), 0, flags);
}

nb::list values_of(nb::handle self) {
  const BatchData& data = *nb::cast<PyBatch&>(self).data;
  const std::vector<proto::Field>& fields = data.queue->fields;
  nb::list values;
  for (const proto::Field& field : fields) {
    values.append(field.type.kind == proto::FieldKind::tensor ? nb::none() : nb::object(nb::list()));
  }
  for (const proto::Part& part : data.parts) {
    const proto::FieldKind kind = fields[part.field].type.kind;
    if (kind == proto::FieldKind::bytes_list) {
      const std::span sample(data.data(part), part.shape.bytes(part.dtype));
      nb::borrow<nb::list>(values[part.field]).append(common::to_bytes_list(sample));
      continue;
    }
    const bool string = kind == proto::FieldKind::bytes || kind == proto::FieldKind::text;
    nb::object value = string ? nb::bytes(data.data(part), part.shape.bytes(part.dtype))
                              : common::make_array(part.dtype, part.shape, self, part.offset);
    if (kind == proto::FieldKind::text) value = value.attr("decode")("utf-8", "surrogateescape");
    if (kind == proto::FieldKind::tensor) {
      values[part.field] = value;
    } else {
      nb::borrow<nb::list>(values[part.field]).append(value);
    }
  }
  return values;
}

template <class T>
nb::object copy_as_array(const std::vector<T>& values, proto::DType dtype) {
  return call_python(common::borrow_array(dtype, {std::ssize(values)}, values.data()).attr("copy"));
}

}  // namespace

Assembler::Assembler(nb::object batch_type, nb::list names, std::optional<std::vector<std::size_t>> chosen,
                     std::vector<Conversion> conversions)
    : batch_type_(std::move(batch_type)),
      names_(std::move(names)),
      chosen_(std::move(chosen)),
      conversions_(std::move(conversions)) {}

nb::object Assembler::operator()(nb::handle data) const {
  static const nb::handle kInfo = interned("_info");
  nb::list values = values_of(data);
  for (const auto& [index, conversion] : conversions_)
    values[index] = call_python(conversion, nb::make_tuple(values[index]));
  nb::object batch;
  if (chosen_) {
    nb::list members;
    for (const std::size_t index : *chosen_) members.append(values[index]);
    batch = batch_type_(members);
  } else {
    batch = batch_type_();
    for (std::size_t index = 0; index < names_.size(); ++index) batch[names_[index]] = values[index];
  }
  nb::setattr(batch, kInfo, data);
  return batch;
}

bool Assembler::runs_python() const {
  return std::ranges::any_of(
      conversions_, [](const Conversion& each) { return PyCFunction_Check(each.second.ptr()) == 0; });
}

void bind_batches(nb::module_& module) {
  static std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {0, nullptr}}};
  nb::class_<PyExtent>(module, "Extent")
      .def_prop_ro("address",
                   [](const PyExtent& self) { return reinterpret_cast<std::uintptr_t>(self.memory.get()); })
      .def_ro("size", &PyExtent::bytes)
      .def_prop_ro("retired", [](const PyExtent& self) { return self.memory.use_count() == 1; });
  nb::class_<PyBatch>(module, "BatchData", nb::type_slots(slots.data()), nb::is_weak_referenceable())
      .def("extent", extent_of)
      .def("share", [](const PyBatch& self) { return PyBatch{self.data}; })
      .def("same_as", [](const PyBatch& self, const PyBatch& other) { return self.data == other.data; })
      .def_prop_ro("epoch", [](const PyBatch& self) { return self.data->request.ticket.epoch; })
      .def_prop_ro("step", [](const PyBatch& self) { return self.data->request.ticket.step; })
      .def("ids",
           [](const PyBatch& self) { return copy_as_array(self.data->request.ids, proto::DType::int64); })
      .def("valid",
           [](const PyBatch& self) { return copy_as_array(self.data->valid, proto::DType::boolean); })
      .def("values", values_of);
  nb::class_<Assembler>(module, "Assembler")
      .def(nb::init<nb::object, nb::list, std::optional<std::vector<std::size_t>>,
                    std::vector<Assembler::Conversion>>(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("__call__", &Assembler::operator());
}

}  // namespace stoker::client

#include "daemon/worker/python/arrays.hpp"

#include <algorithm>

#include "common/python/convert.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {

proto::DType dtype_of(nb::handle array) {
  // NumPy takes microseconds to name a dtype, so the answers are kept. The process ends before they are
  // freed.
  static PyObject* const known = PyDict_New();
  const nb::object dtype = array.attr("dtype");
  if (PyObject* index = PyDict_GetItem(known, dtype.ptr()))
    return static_cast<proto::DType>(PyLong_AsLong(index));
  const std::string name = to_utf8_string(dtype.attr("name"));
  const auto index = std::ranges::find(proto::kDTypeNames, name) - proto::kDTypeNames.begin();
  if (index == std::ssize(proto::kDTypeNames))
    throw proto::BadSpec("the native ops do not take values of dtype " + name);
  nb::handle{known}[dtype] = index;
  return static_cast<proto::DType>(index);
}

common::TensorView view_of(nb::handle array) {
  const proto::DType dtype = dtype_of(array);
  const Buffer buffer(array);
  return {dtype, proto::Shape(buffer.dims()), buffer.bytes().data()};
}

nb::object new_array(proto::DType dtype, const proto::Shape& shape) {
  nb::object array = common::make_array(dtype, shape, nb::none());
  if (dtype != proto::DType::bfloat16) return array;
  return nb::module_::import_("stoker._shared.frameworks").attr("to_numpy")(array, true);
}

nb::bytes to_utf8(nb::handle text) {
  PyObject* bytes = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape");
  if (bytes == nullptr) throw nb::python_error();
  return nb::steal<nb::bytes>(bytes);
}

std::string to_utf8_string(nb::handle text) {
  const nb::bytes bytes = to_utf8(text);
  return {bytes.c_str(), bytes.size()};
}

}  // namespace stoker::daemon

#include "common/python/convert.hpp"

#include <nlohmann/json.hpp>

#include "proto/bytes_list.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::common {
namespace {

using Json = nlohmann::json;
using proto::DType;

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

Json to_json(nb::handle value, const std::string& option, int depth) {
  PyObject* object = value.ptr();
  if (depth > 16) throw proto::BadSpec(option + " nests too deeply");
  if (value.is_none()) return nullptr;
  if (PyBool_Check(object)) return object == Py_True;
  if (std::int64_t number = 0; PyLong_Check(object) && nb::try_cast(value, number)) return number;
  if (PyFloat_Check(object)) return PyFloat_AsDouble(object);
  if (PyUnicode_Check(object) || PyBytes_Check(object) || nb::hasattr(value, "__fspath__"))
    return to_bytes(value);
  if (nb::hasattr(value, "tolist")) return to_json(value.attr("tolist")(), option, depth + 1);
  if (nb::hasattr(value, "items")) {
    Json members = Json::object();
    for (const nb::handle item : value.attr("items")()) {
      const std::string name = to_bytes(nb::str(nb::object(item[0])));
      members[name] = to_json(item[1], name, depth + 1);
    }
    return members;
  }
  if (PySequence_Check(object) != 0) {
    Json items = Json::array();
    for (const nb::handle item : value) items.push_back(to_json(item, option, depth + 1));
    return items;
  }
  if (nb::hasattr(value, "_value_")) return to_json(value.attr("_value_"), option, depth + 1);
  throw proto::BadSpec(proto::concat(option, " cannot be ", to_bytes(nb::repr(value))));
}

/// Holds NumPy's array type and dtypes. They are never released, so that no destructor runs after the
/// interpreter has shut down.
struct NumPy {
  NumPy() {
    const nb::module_ numpy = nb::module_::import_("numpy");
    ndarray = nb::object(numpy.attr("ndarray")).release();
    for (std::size_t i = 0; i < dtypes.size(); ++i) {
      const DType dtype = static_cast<DType>(i) == DType::bfloat16 ? DType::uint16 : static_cast<DType>(i);
      dtypes[i] = numpy.attr("dtype")(to_str(name(dtype))).release();
    }
  }

  nb::handle ndarray;
  std::array<nb::handle, proto::kDTypeNames.size()> dtypes;
};

}  // namespace

proto::Document to_document(nb::handle options) { return proto::Document(to_json(options, "an option", 0)); }

std::string to_bytes(nb::handle text) {
  nb::object plain = checked(PyOS_FSPath(text.ptr()));
  if (PyUnicode_Check(plain.ptr())) plain = checked(PyUnicode_EncodeFSDefault(plain.ptr()));
  const auto bytes = nb::borrow<nb::bytes>(plain);
  return {bytes.c_str(), bytes.size()};
}

nb::str to_str(std::string_view bytes) {
  return nb::borrow<nb::str>(
      checked(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), static_cast<Py_ssize_t>(bytes.size()))));
}

nb::list to_bytes_list(std::span<const std::byte> sample) {
  nb::list strings;
  for (const std::string_view string : proto::split_bytes_list(sample))
    strings.append(nb::bytes(string.data(), string.size()));
  return strings;
}

nb::tuple to_tuple(const proto::Shape& shape) {
  const auto rank = static_cast<Py_ssize_t>(shape.rank());
  const nb::object tuple = checked(PyTuple_New(rank));
  for (Py_ssize_t axis = 0; axis < rank; ++axis) {
    PyTuple_SetItem(tuple.ptr(), axis, nb::int_(shape[static_cast<std::size_t>(axis)]).release().ptr());
  }
  return nb::borrow<nb::tuple>(tuple);
}

nb::object make_array(DType dtype, const proto::Shape& shape, nb::handle buffer, std::uint64_t offset) {
  // The GIL guards this pointer. The lock that guards the initialiser of a static could deadlock with the
  // GIL.
  static const NumPy* numpy = nullptr;
  if (numpy == nullptr) numpy = new NumPy();
  return numpy->ndarray(to_tuple(shape), numpy->dtypes.at(static_cast<std::size_t>(dtype)), buffer, offset);
}

nb::object borrow_array(DType dtype, const proto::Shape& shape, const void* data) {
  char* start = static_cast<char*>(const_cast<void*>(data));
  return make_array(
      dtype, shape,
      checked(PyMemoryView_FromMemory(start, static_cast<Py_ssize_t>(shape.bytes(dtype)), PyBUF_WRITE)));
}

}  // namespace stoker::common

#include "client/python/binding/ids.hpp"

#include "client/python/binding/errors.hpp"

namespace stoker::client {
namespace {

nb::list to_list(nb::handle values) {
  return nb::borrow<nb::list>(call_python(reinterpret_cast<PyObject*>(&PyList_Type), nb::make_tuple(values)));
}

/// Returns nothing if an item is no id, and leaves Python's error set. An item's __index__ may be Python
/// code, so this is noexcept for the reason that call_python gives.
[[gnu::noinline]] std::optional<Ids> ids_in(const nb::list& items) noexcept {
  Ids ids;
  ids.reserve(items.size());
  for (const nb::handle item : items) {
    ids.push_back(PyLong_AsLongLong(item.ptr()));
    if (ids.back() == -1 && PyErr_Occurred() != nullptr) return std::nullopt;
  }
  return ids;
}

bool means_no_id(const nb::python_error& error) {
  return error.matches(PyExc_TypeError) || error.matches(PyExc_OverflowError);
}

}  // namespace

Ids to_ids(nb::handle values) {
  const nb::object items =
      nb::hasattr(values, "tolist") ? call_python(values.attr("tolist")) : nb::borrow(values);
  if (std::optional<Ids> ids = ids_in(to_list(items))) return *std::move(ids);
  const nb::python_error error;
  if (!means_no_id(error)) raise_again(error.value());
  throw SpecError(std::string("a sample's id must be a whole number: ") + nb::str(error.value()).c_str());
}

std::optional<Ids> try_to_ids(nb::handle keys) {
  try {
    if (std::optional<Ids> ids = ids_in(to_list(keys))) return ids;
    throw nb::python_error();
  } catch (const nb::python_error& error) {
    if (!means_no_id(error)) throw;
    return std::nullopt;
  }
}

}  // namespace stoker::client

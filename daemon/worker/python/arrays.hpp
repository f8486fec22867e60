#pragma once

// How the Python host reads and makes NumPy arrays. The caller must hold the GIL.

#include <nanobind/nanobind.h>

#include <span>
#include <string>

#include "common/tensor.hpp"

namespace stoker::daemon {

namespace nb = nanobind;

/// Holds the bytes of a Python object in place. Throws a Python error unless they are contiguous.
class Buffer {
 public:
  explicit Buffer(nb::handle object) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_ND) != 0) throw nb::python_error();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  [[nodiscard]] std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(view_.buf), static_cast<std::size_t>(view_.len)};
  }
  [[nodiscard]] std::span<const std::int64_t> dims() const {
    return {view_.shape, static_cast<std::size_t>(view_.ndim)};
  }

 private:
  Py_buffer view_{};
};

/// Returns the dtype of an array. Throws BadSpec if the native ops do not take it.
proto::DType dtype_of(nb::handle array);

/// Returns a view of a contiguous array, which is valid while the array lives. Throws BadSpec as dtype_of
/// does.
common::TensorView view_of(nb::handle array);

/// Returns a new, uninitialised array. If the dtype is bfloat16, that takes the package ml_dtypes.
nb::object new_array(proto::DType dtype, const proto::Shape& shape);

/// Returns the text in UTF-8. The bytes of a file name that is not UTF-8 come back as they were.
nb::bytes to_utf8(nb::handle text);
std::string to_utf8_string(nb::handle text);

}  // namespace stoker::daemon

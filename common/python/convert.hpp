#pragma once

// Both extension modules use these functions to convert between Python's values and Stoker's.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/document.hpp"
#include "proto/field.hpp"

namespace stoker::common {

namespace nb = nanobind;

/// Converts options to a document. Paths, NumPy's numbers and arrays, and enumerations become their plain
/// values. For a value that JSON cannot hold, it throws a BadSpec that names the option.
proto::Document to_document(nb::handle options);

/// Encodes a str, bytes or path as os.fsencode does.
std::string to_bytes(nb::handle text);
/// Decodes bytes as os.fsdecode does.
nb::str to_str(std::string_view bytes);
/// Converts a sample of a bytes_list field to a list of bytes.
nb::list to_bytes_list(std::span<const std::byte> sample);
nb::tuple to_tuple(const proto::Shape& shape);

/// Returns a NumPy array that views `buffer` and keeps it alive. NumPy has no bfloat16, so that is given as
/// uint16.
nb::object make_array(proto::DType dtype, const proto::Shape& shape, nb::handle buffer,
                      std::uint64_t offset = 0);
/// Returns a NumPy array that views memory which the caller must keep alive.
nb::object borrow_array(proto::DType dtype, const proto::Shape& shape, const void* data);

}  // namespace stoker::common

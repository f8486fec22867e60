#pragma once

// Between Python's values and Stoker's, for both extension modules.

#include <nanobind/nanobind.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/document.hpp"
#include "proto/field.hpp"

namespace stoker::common {

namespace nb = nanobind;

/// Options as JSON has them. Paths, NumPy's numbers and arrays, and enumerations become their plain values.
/// Throws BadSpec, naming the option, for anything else.
proto::Document to_document(nb::handle options);

/// Of a str, bytes or path, as the file system has it.
std::string to_bytes(nb::handle text);
/// As os.fsdecode does it.
nb::str to_str(std::string_view bytes);
/// A sample of a bytes_list field, as a list of bytes.
nb::list to_bytes_list(std::span<const std::byte> sample);
nb::tuple to_tuple(const proto::Shape& shape);

/// A NumPy array over `buffer`, which it keeps alive. bfloat16 comes as uint16.
nb::object make_array(proto::DType dtype, const proto::Shape& shape, nb::handle buffer,
                      std::uint64_t offset = 0);
/// The same, over memory that the caller keeps alive.
nb::object borrow_array(proto::DType dtype, const proto::Shape& shape, const void* data);

}  // namespace stoker::common

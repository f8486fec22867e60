#pragma once

#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "common/errors.hpp"

namespace stoker::daemon {

/// Returns the bytes of the records as a file stores them. A record must have no padding, whose undefined
/// bytes would change the checksum.
template <class Record>
std::string_view bytes_of_all(std::span<const Record> records) {
  static_assert(std::has_unique_object_representations_v<Record>);
  return {reinterpret_cast<const char*>(records.data()), records.size_bytes()};
}

template <class Record>
std::string_view bytes_of(const Record& record) {
  return bytes_of_all(std::span(&record, 1));
}

/// Reads a little-endian value of any alignment.
template <class Value>
Value value_at(std::string_view bytes, std::size_t offset = 0) {
  STOKER_CHECK(offset <= bytes.size() && sizeof(Value) <= bytes.size() - offset);
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof(value));
  return value;
}

}  // namespace stoker::daemon

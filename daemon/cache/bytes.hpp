#pragma once

#include <span>
#include <string_view>
#include <type_traits>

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

}  // namespace stoker::daemon

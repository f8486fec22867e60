#pragma once

// A sample of a bytes_list field is stored as its strings in order. Each is preceded by its length, in 4
// bytes.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/errors.hpp"

namespace stoker::proto {

/// Adds a string of under 4 GiB to a sample.
inline void append_to_bytes_list(std::string_view string, std::string& sample) {
  const auto length = static_cast<std::uint32_t>(string.size());
  sample.append(reinterpret_cast<const char*>(&length), sizeof(length)).append(string);
}

/// Returns views of a sample's strings. Throws BadMessage if their lengths do not add up.
inline std::vector<std::string_view> split_bytes_list(std::span<const std::byte> sample) {
  std::vector<std::string_view> strings;
  for (std::string_view rest(reinterpret_cast<const char*>(sample.data()), sample.size()); !rest.empty();) {
    std::uint32_t length = 0;
    rest.copy(reinterpret_cast<char*>(&length), sizeof(length));
    if (rest.size() < sizeof(length) + length) throw BadMessage("a list of strings does not fit its sample");
    strings.push_back(rest.substr(sizeof(length), length));
    rest.remove_prefix(sizeof(length) + length);
  }
  return strings;
}

}  // namespace stoker::proto

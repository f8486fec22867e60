#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "proto/document.hpp"

namespace stoker::proto {

/// With this argument, stokerd reads a packed IndexRequest from standard input, and makes the index. Its
/// standard output must be a socket, on which it sends Progress and Warning messages. If it fails, it sends
/// Refused. If it succeeds, its last Progress says what it has done.
inline constexpr std::string_view kIndexFlag = "--index";

struct IndexRequest {
  /// Throws BadSpec or BadMessage.
  static IndexRequest unpack(std::string_view bytes);
  [[nodiscard]] std::string pack() const;

  Document source;
  std::string output;
  std::size_t workers = 1;
  double timeout = 0;
};

}  // namespace stoker::proto

#pragma once

#include <cstdint>
#include <string>

#include "proto/text.hpp"

namespace stoker::daemon {

/// Counts the lines of a text that one warning covers, and remembers the first.
struct LineTally {
  std::uint64_t count = 0;
  std::uint64_t line = 0;

  void add(std::uint64_t at) { line = count++ == 0 ? at : line; }

  /// Returns text such as "line 4 and 2 more".
  [[nodiscard]] std::string text() const {
    return proto::concat("line ", line, count > 1 ? proto::concat(" and ", count - 1, " more") : "");
  }
};

}  // namespace stoker::daemon

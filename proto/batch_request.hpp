#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "proto/ring_layout.hpp"

namespace stoker::proto {

/// A ticket with its sample ids: all that a worker needs to make one batch.
struct BatchRequest {
  Ticket ticket;
  std::vector<std::int64_t> ids;
  std::string payload{};  ///< Bytes that are passed to a Python worker as they are.

  bool operator==(const BatchRequest&) const = default;
};

}  // namespace stoker::proto

#pragma once

#include <span>
#include <vector>

#include "common/ring/segment.hpp"

namespace stoker::client {

/// Copies batches out of a ring. It uses the memory of dropped copies again, since faulting fresh pages in
/// costs several times the copying.
class CopyPool {
 public:
  /// Returns a copy, which may outlive the pool. `bytes` must be aligned as a slot is, and the copy is too.
  /// Throws OutOfMemory.
  common::Mapping make(std::span<const std::byte> bytes);

 private:
  std::vector<common::Mapping> recent_;
};

}  // namespace stoker::client

#pragma once

#include <string>
#include <vector>

#include "proto/limits.hpp"

namespace stoker::common {

/// The limits and priorities that a child of the calling thread would start with.
proto::Limits inherited_limits();

/// A limit or priority that this process lacks the privilege to give its children.
struct Shortfall {
  std::string name;
  /// Whether the children would be slower or fail sooner for it. A lower hard limit does neither.
  bool restricts = true;
};

/// Loosens this process's limits and priorities where `wanted` has looser ones, so that a child only has to
/// tighten them, which needs no privilege. Returns those that it could not loosen.
std::vector<Shortfall> loosen_limits(const proto::Limits& wanted);

/// Gives this process the limits, or the nearest that it may have. It does not allocate once they apply.
void apply_limits(const proto::Limits& limits);

}  // namespace stoker::common

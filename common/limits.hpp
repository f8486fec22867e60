#pragma once

#include <string>
#include <vector>

#include "proto/limits.hpp"

namespace stoker::common {

/// Returns the limits and priorities that a child of the calling thread would start with.
proto::Limits inherited_limits();

/// A limit or priority that this process lacks the privilege to give its children.
struct DeniedLimit {
  std::string name;
  /// Whether the children would run slower or fail sooner as a result. A lower hard limit alone causes
  /// neither.
  bool restricts = true;
};

/// Loosens this process's limits and priorities where `wanted` has looser ones, so that a child only has to
/// tighten them, which needs no privilege. Returns those that it could not loosen.
std::vector<DeniedLimit> loosen_limits(const proto::Limits& wanted);

/// Raises this process's soft limit on open descriptors, which is usually 1024, as far as it may up to 65536.
void allow_many_descriptors();

/// Applies the limits to this process, or the nearest ones that it is allowed. It allocates no memory after
/// the rlimits take effect.
void apply_limits(const proto::Limits& limits);

}  // namespace stoker::common

#pragma once

// Ops that hold other ops, and choose at random which of them run.

#include <vector>

#include "daemon/pipeline/op.hpp"

namespace stoker::daemon {

/// One list of ops that may run, with its weight among the alternatives. The list may be empty.
struct Branch {
  std::vector<proto::Document> ops;
  double weight = 1;
};

/// Each of these returns an op that runs one of the branches. They throw BadSpec.
Op compile_branches(const std::vector<Branch>& branches, OpSignature& signature);
BatchOp compile_batch_branches(const std::vector<Branch>& branches, BatchSignature& signature);

/// Adds the traits of the branches' ops to those of the op that holds them.
void add_traits_of(const std::vector<Branch>& branches, OpTraits& traits);

}  // namespace stoker::daemon

#pragma once

#include <hwy/targets.h>

#include "tests/support/catch.hpp"

namespace stoker::test {

/// Requires that `results` gives the same with each instruction set that this CPU has.
template <class Results>
void require_same_on_every_target(const Results& results) {
  const auto best = results();
  // Without the best target that is left, dispatch falls to the next, and at last to plain loops.
  for (std::int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    const bool same = results() == best;
    hwy::SetSupportedTargetsForTest(0);
    INFO(hwy::TargetName(targets & -targets));
    REQUIRE(same);
  }
}

}  // namespace stoker::test

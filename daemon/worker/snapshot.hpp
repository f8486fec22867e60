#pragma once

#include <functional>

#include "common/fd.hpp"
#include "daemon/worker/template.hpp"

namespace stoker::daemon {

/// Calls a function that forks, with whatever the interpreter needs around it, and returns its result.
using AroundFork = std::function<int(const std::function<int()>&)>;

/// The main function of a snapshot, which `trainer` has just forked from itself. The snapshot waits on
/// `socket` for a supervisor's request, and then runs `run_template`. If the queue may have to be opened
/// again, it forks a template for each request instead, so that all of them start from the same state.
/// Returns the exit code.
int run_snapshot(common::Fd socket, int trainer, const AroundFork& around_fork,
                 const std::function<int(const TemplateSetup&)>& run_template);

}  // namespace stoker::daemon

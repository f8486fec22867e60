#pragma once

#include <functional>
#include <memory>

#include "daemon/pipeline/filler.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

using FillerFactory = std::function<std::unique_ptr<Filler>(const proto::Spec&, Reporter&)>;

/// The life of a queue's template process, which does all that could stall the supervisor: it opens
/// the dataset and reserves the ring, and then forks a worker whenever it is asked to. If the queue is
/// shared, it is also the scheduler.
/// Returns the process's exit code.
int run_template(const FillerFactory& make_filler);

}  // namespace stoker::daemon

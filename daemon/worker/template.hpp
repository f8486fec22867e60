#pragma once

#include <functional>
#include <memory>

#include "daemon/pipeline/filler.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

using FillerFactory = std::function<std::unique_ptr<Filler>(const proto::Spec&, Reporter&)>;

/// The main function of a queue's template process, which does all the work that could stall the supervisor.
/// It opens the dataset and reserves the ring, and then forks a worker whenever it is asked to. If the queue
/// is shared, it also runs the scheduler. Returns the exit code.
int run_template(const FillerFactory& make_filler);

}  // namespace stoker::daemon

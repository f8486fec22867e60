#pragma once

#include <functional>
#include <memory>

#include "daemon/pipeline/filler.hpp"
#include "daemon/worker/inheritance.hpp"
#include "daemon/worker/inherited_state.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

using FillerFactory = std::function<std::unique_ptr<Filler>(const proto::Spec&, Reporter&)>;

/// What a template starts with. The defaults are those of a template that the supervisor has started.
struct TemplateSetup {
  int control = kControlFd;  ///< The socket to the supervisor.
  int stack_file = kStackFd;
  /// The files that a forked template has inherited from the trainer. It is null for any other template.
  const ReadableFiles* inherited = nullptr;

  [[nodiscard]] bool forked() const { return inherited != nullptr; }
};

/// The main function of a queue's template process, which does all the work that could stall the supervisor.
/// It opens the dataset and reserves the ring, and then forks a worker whenever it is asked to. If the queue
/// is shared, it also runs the scheduler. Returns the exit code.
int run_template(const FillerFactory& make_filler, const TemplateSetup& setup = {});

}  // namespace stoker::daemon

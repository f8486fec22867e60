#pragma once

namespace stoker::daemon {

/// Does the work of `stoker index`, as proto/index_request.hpp describes. Returns the exit code.
int run_index_command();

}  // namespace stoker::daemon

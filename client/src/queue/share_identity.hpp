#pragma once

#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// Returns what loaders must have in common to share a queue. `job` identifies the Python workers' job, or is
/// null. Throws BadSpec.
proto::Share share_for(const proto::Spec& spec, const proto::Document& job);

}  // namespace stoker::client

#pragma once

#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// What a spec with `share` asks to share. `job` has what identifies the Python workers' job, or is null.
/// Throws BadSpec.
proto::Share share_for(const proto::Spec& spec, const proto::Document& job);

}  // namespace stoker::client

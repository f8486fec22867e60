#pragma once

#include <string>

#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// What a spec with `share` asks to share. `job` is a digest of the Python workers' job, or empty.
/// Throws BadSpec.
proto::Share share_for(const proto::Spec& spec, const std::string& job);

}  // namespace stoker::client

#pragma once

#include <memory>

#include "daemon/pipeline/filler.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// Opens the spec's source and compiles its ops. Throws BadSpec.
std::unique_ptr<Filler> make_native_filler(const proto::Spec& spec, Reporter& reporter);

}  // namespace stoker::daemon

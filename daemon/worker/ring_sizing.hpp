#pragma once

#include "common/ring/ring.hpp"
#include "daemon/pipeline/filler.hpp"
#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// Makes a ring that suits the filler's batches, with its memory reserved. `streams` gives it a reader.
/// Throws BadSpec, with figures, if there is not that much.
common::Ring make_ring(const proto::Spec& spec, const proto::Open& open, const Filler& filler, bool streams,
                       Reporter& reporter);

}  // namespace stoker::daemon

#pragma once

#include <memory>
#include <string_view>

#include "daemon/pipeline/filler.hpp"
#include "daemon/sources/streams/stream_source.hpp"
#include "proto/spec.hpp"

namespace stoker::daemon {

/// Returns the filler of a stream's reader. For each ticket it takes a batch's samples from the stream, which
/// must outlive it, and stages them in the slot for the workers.
std::unique_ptr<Filler> make_stager(StreamSource& stream, const proto::Spec& spec);

/// Returns the records of the samples that are staged in a slot.
std::string_view staged_samples(const proto::Staged& staged, const common::Mapping& staging);

}  // namespace stoker::daemon

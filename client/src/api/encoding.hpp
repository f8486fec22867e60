#pragma once

#include <stoker/spec.hpp>

#include "proto/document.hpp"

namespace stoker::client {

/// Returns the public Spec as the document that the daemon reads.
proto::Document to_document(const Spec& spec);

}  // namespace stoker::client

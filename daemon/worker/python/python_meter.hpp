#pragma once

#include <nanobind/nanobind.h>

#include "daemon/pipeline/length_meter.hpp"

namespace stoker::daemon {

/// Returns the meter that a FieldLengths of stoker/_workers/loader/lengths.py describes. It is native if
/// neither the source nor the chains behind the field are Python. The caller must hold the GIL.
std::unique_ptr<LengthMeter> make_python_meter(nanobind::handle lengths, const std::string& field);

}  // namespace stoker::daemon

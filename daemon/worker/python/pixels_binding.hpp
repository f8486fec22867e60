#pragma once

#include <nanobind/nanobind.h>

namespace stoker::daemon {

/// Adds the classes Pixels and JpegReader, which stoker/_workers/pillow puts behind Pillow's images.
void bind_pixels(nanobind::module_& module);

}  // namespace stoker::daemon

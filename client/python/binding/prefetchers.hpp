#pragma once

#include "client/python/binding/session.hpp"
#include "client/src/order/lane_order.hpp"

namespace stoker::client {

/// Returns the pair of the next BatchData of some lanes and its contents. `take` returns a BatchData, and
/// `unpack` is a Python function that returns its contents, or None where it marks the end of its lane.
template <class Take>
nb::object next_of_lanes(LaneOrder& lanes, nb::handle unpack, const Take& take) {
  for (;; lanes.end_lane()) {
    const nb::object data = take();
    const nb::object contents = call_python(unpack, nb::make_tuple(data));
    if (!contents.is_none()) return nb::make_tuple(data, contents);
  }
}

/// Adds Session.prefetch and Session.prefetch_lanes. They serve loaders that borrow a session for one pass,
/// and keep their position themselves.
void bind_prefetchers(nb::module_& module, nb::class_<PySession>& session);

}  // namespace stoker::client

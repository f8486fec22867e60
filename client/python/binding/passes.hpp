#pragma once

#include "client/python/binding/session.hpp"
#include "client/src/order/stream.hpp"

namespace stoker::client {

/// Python's Stream.
struct PyStream : PySession {
  [[nodiscard]] Stream& stream() const { return static_cast<Stream&>(*session); }
};

/// A BatchIterator's `_prepare` that runs no Python code, so that signal handlers need not be deferred for
/// it. It makes the offers of a native queue that follows the plan.
struct NativeOffers {
  nb::object pass;
  nb::object commit;
  nb::object assembler;
};

/// Adds Stream, Epochs, Pass and NativeOffers to the module. Session must have been added.
void bind_passes(nb::module_& module);

}  // namespace stoker::client

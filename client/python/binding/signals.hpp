#pragma once

#include <functional>

#include "client/python/binding/interpreter.hpp"

/// Python runs a signal's handler between any two instructions of the main thread. A KeyboardInterrupt from
/// there would lose the batch in hand, or end a sampler's generator for good. So a loader defers the handlers
/// while it changes its state, and runs them as soon as that is consistent again.
///
/// Every function here needs the GIL, and may be called on any thread.
namespace stoker::client {

/// Calls `action`, and only then the handlers of the signals that came meanwhile. Calls may nest.
///
/// The action may block in the user's code. So a handler runs all the same once it has been deferred for five
/// seconds, or if its signal comes again after one second.
nb::object defer_signals(const std::function<nb::object()>& action);

/// Runs the handlers that are due, or inside defer_signals defers them.
void check_signals();

/// Whether a handler is waiting for this thread to leave defer_signals.
bool signal_is_deferred();

/// Runs the handlers that are due, even inside defer_signals. The caller must be able to try again if one
/// throws.
void run_signal_handlers();

/// Calls `function` with no handler deferred. The caller must be able to try again if one throws.
nb::object call_interruptibly(nb::handle function, nb::handle arguments);

/// Returns whether run_signal_handlers or call_interruptibly has thrown on this thread since the last call.
bool interrupted_safely();

}  // namespace stoker::client

#pragma once

#include <stoker/errors.hpp>

#include "client/python/binding/interpreter.hpp"

namespace stoker::client {

/// Returns a class or a function of stoker/_shared/errors.py.
nb::object from_errors_module(const char* name);

/// Raises StillWaiting, which tells the Python caller to run the signal handlers and call again.
[[noreturn]] void raise_still_waiting();

/// Raises an exception object that was caught earlier, with its traceback.
[[noreturn]] void raise_again(nb::handle exception);

/// A Python exception in the form of an Error, which a Prefetcher holds back until the batches before it have
/// been taken. The exception is an attribute of `owner`, where Python's garbage collector can see it.
class StoredException : public Error {
 public:
  /// Replaces the exception that `owner` had. The owner must outlive this object.
  StoredException(nb::handle owner, nb::handle exception);

  [[nodiscard]] nb::object exception() const;
  /// Drops the exception that `owner` has, if any.
  static void clear(nb::handle owner);

 private:
  nb::handle owner_;
};

/// Calls `action` with the GIL, and turns a Python Exception from it into a StoredException. Interrupts,
/// which are no Exception, pass through.
template <class Action>
auto storing_exceptions(nb::handle owner, const Action& action) {
  const nb::gil_scoped_acquire gil;
  try {
    return action();
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    throw StoredException(owner, error.value());
  }
}

/// Makes nanobind raise the client's errors as the Python exceptions of the same names.
void register_errors();

}  // namespace stoker::client

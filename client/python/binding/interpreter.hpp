#pragma once

#include <nanobind/nanobind.h>

namespace stoker::client {

namespace nb = nanobind;

template <class Action>
auto without_gil(const Action& action) {
  const nb::gil_scoped_release released;
  return action();
}

/// Calls `function(*arguments)`, where `arguments` is a tuple or null. Throws python_error.
/// A call that may run Python code or release the GIL must go through this: see survive_daemon_threads.
nb::object call_python(nb::handle function, nb::handle arguments = {});

/// Returns the next item of an iterator, or a null object at its end. It is as safe as call_python.
nb::object next_item(nb::handle iterator);

/// Returns a string for use as an attribute's name. It is never freed.
inline nb::handle interned(const char* name) { return PyUnicode_InternFromString(name); }

/// Makes `value` an attribute of `owner`, and returns a handle that is valid as long as that is so. A bound
/// class keeps the user's objects in this way, since the garbage collector cannot see a reference that C++
/// holds.
inline nb::handle keep_in(nb::handle owner, const char* name, nb::handle value) {
  nb::setattr(owner, name, value);
  return value;
}

/// Whether the interpreter is shutting down. Only the main thread runs then, and the others may have been
/// stopped while they held a lock.
inline bool python_is_exiting() { return Py_IsInitialized() == 0; }

/// Keeps a daemon thread that is still reading from aborting the program at its exit.
///
/// Before 3.14, an exiting Python ends such a thread with pthread_exit when it next asks for the GIL. That
/// unwinds the thread's stack, and reaches std::terminate at the first noexcept function, be it Stoker's or
/// torch's. After this call, the thread sleeps there until the process ends, as it does from Python 3.14.
void survive_daemon_threads();

}  // namespace stoker::client

#pragma once

#include <memory>

#include "client/python/binding/interpreter.hpp"
#include "client/src/queue/session.hpp"

// A session's hooks take the GIL while they hold its lock, so nothing may take that lock with the GIL held.

namespace stoker::client {

/// Python's Session.
struct PySession {
  PySession() = default;
  PySession(const PySession&) = delete;
  PySession& operator=(const PySession&) = delete;
  ~PySession();

  void close() const;

  std::unique_ptr<Session> session;
};

/// Returns hooks that run Python's signal handlers during a wait, and send warnings to its log.
Hooks python_hooks();

/// Returns the request to open a queue. `starter` is None, or the WorkerStarter of a Python queue, which must
/// outlive the request.
OpenRequest request_for(nb::handle spec, nb::handle starter);

nb::class_<PySession> bind_session(nb::module_& module);

}  // namespace stoker::client

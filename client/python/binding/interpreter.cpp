#include "client/python/binding/interpreter.hpp"

#include <pthread.h>
#include <unistd.h>

#include <exception>
#include <thread>

namespace stoker::client {
namespace {

/// It is noexcept so that pthread_exit stops here, and runs no destructor that needs the GIL.
[[gnu::noinline]] PyObject* call_without_unwinding(PyObject* function, PyObject* arguments) noexcept {
  PyObject* const volatile result = PyObject_CallObject(function, arguments);
  return result;
}

}  // namespace

nb::object call_python(nb::handle function, nb::handle arguments) {
  PyObject* result = call_without_unwinding(function.ptr(), arguments.ptr());
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

unsigned fork_count() {
  static unsigned count = 0;
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

void survive_daemon_threads() {
  static const std::thread::id exiting_thread = std::this_thread::get_id();
  static const std::terminate_handler earlier = std::set_terminate([] {
    // The unwinding of pthread_exit is no C++ exception.
    while (std::this_thread::get_id() != exiting_thread && !std::current_exception()) ::pause();
    earlier();
  });
}

}  // namespace stoker::client

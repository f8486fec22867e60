#include "client/python/binding/interpreter.hpp"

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

[[gnu::noinline]] PyObject* next_without_unwinding(PyObject* iterator) noexcept {
  PyObject* const volatile result = PyIter_Next(iterator);
  return result;
}

}  // namespace

nb::object next_item(nb::handle iterator) {
  PyObject* item = next_without_unwinding(iterator.ptr());
  if (item == nullptr && PyErr_Occurred() != nullptr) throw nb::python_error();
  return nb::steal(item);
}

nb::object call_python(nb::handle function, nb::handle arguments) {
  PyObject* result = call_without_unwinding(function.ptr(), arguments.ptr());
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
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

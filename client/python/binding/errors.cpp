#include "client/python/binding/errors.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "common/python/convert.hpp"
#include "proto/text.hpp"

namespace stoker::client {
namespace {

constexpr const char* kStoredAttribute = "_stored_exception";

void set_exception(nb::handle exception) { PyErr_SetObject(exception.type().ptr(), exception.ptr()); }

template <class... Details>
void set_error(const char* type, const Error& error, const Details&... details) {
  try {
    set_exception(
        call_python(from_errors_module(type), nb::make_tuple(proto::printable(error.what()), details...)));
  } catch (nb::python_error& interrupt) {
    // A signal handler has raised inside the exception's __init__.
    interrupt.restore();
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const StoredException& error) {
    set_exception(error.exception());
  } catch (const QueueKilled& error) {
    set_error("QueueKilled", error, common::to_str(name(error.reason())), error.pid(), error.signal(),
              error.sample(), error.traceback().empty() ? std::nullopt : std::optional(error.traceback()));
  } catch (const SpecError& error) {
    set_error("SpecError", error);
  } catch (const DaemonUnavailable& error) {
    set_error("DaemonUnavailable", error);
  } catch (const Error& error) {
    set_error("Error", error);
  }
}

}  // namespace

nb::object from_errors_module(const char* name) {
  return nb::module_::import_("stoker._shared.errors").attr(name);
}

void raise_still_waiting() {
  PyErr_SetNone(from_errors_module("StillWaiting").ptr());
  throw nb::python_error();
}

void raise_again(nb::handle exception) {
  set_exception(exception);
  throw nb::python_error();
}

StoredException::StoredException(nb::handle owner, nb::handle exception)
    : Error("Python code has raised an exception"), owner_(owner) {
  nb::setattr(owner, kStoredAttribute, exception);
}

nb::object StoredException::exception() const { return nb::getattr(owner_, kStoredAttribute); }

void StoredException::clear(nb::handle owner) { nb::setattr(owner, kStoredAttribute, nb::none()); }

void register_errors() { nb::register_exception_translator(translate); }

}  // namespace stoker::client

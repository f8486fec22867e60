#include "client/python/binding/session.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "client/python/binding/batches.hpp"
#include "client/python/binding/errors.hpp"
#include "client/python/binding/ids.hpp"
#include "client/python/binding/signals.hpp"
#include "client/src/api/errors.hpp"
#include "common/python/convert.hpp"

namespace stoker::client {
namespace {

using common::to_str;

nb::list fields_of(const PySession& self) {
  nb::list fields;
  for (const auto& [field, type] : self.session->opened().fields) {
    fields.append(nb::make_tuple(to_str(field),
                                 type.dtype ? nb::object(to_str(name(*type.dtype))) : nb::none(),
                                 common::to_tuple(type.shape), to_str(name(type.kind))));
  }
  return fields;
}

nb::list classes_of(const PySession& self) {
  nb::list classes;
  for (const std::string& each : self.session->opened().classes) classes.append(to_str(each));
  return classes;
}

void open_session(PySession* self, nb::handle spec, nb::handle interpreter) {
  OpenRequest request = request_for(spec, interpreter);
  auto session = without_gil([&] { return std::make_unique<Session>(std::move(request), python_hooks()); });
  (new (self) PySession())->session = std::move(session);
}

std::optional<PyBatch> peek_batch(PySession& self) {
  auto data = without_gil([&] { return self.session->peek(); });
  return data ? std::optional(PyBatch{std::move(data)}) : std::nullopt;
}

PyBatch fetch_batch(PySession& self, nb::handle values, std::uint64_t epoch) {
  const Ids ids = to_ids(values);
  return {without_gil([&] { return self.session->fetch(ids, epoch); })};
}

}  // namespace

PySession::~PySession() {
  without_gil([&] { session.reset(); });
}

void PySession::close() const {
  // A thread that Python has stopped may hold the session's lock. The queue ends with the process anyway.
  if (!python_is_exiting()) without_gil([&] { session->close(); });
}

Hooks python_hooks() {
  return {[] {
            const nb::gil_scoped_acquire gil;
            run_signal_handlers();
          },
          [](const std::string& text) {
            const nb::gil_scoped_acquire gil;
            call_interruptibly(from_errors_module("warn"), nb::make_tuple(proto::printable(text)));
          }};
}

OpenRequest request_for(nb::handle spec, nb::handle python) {
  const proto::Document options = with_public_errors([&] { return common::to_document(spec); });
  if (python.is_none()) return make_request(options);
  Interpreter interpreter{.command = {},
                          .environment = {},
                          .identity = common::to_document(python["identity"]),
                          .job = nb::cast<int>(python["job"]),
                          .modules = nb::cast<int>(python["modules"])};
  for (const nb::handle word : python["command"]) interpreter.command.push_back(common::to_bytes(word));
  for (const nb::handle word : python["environment"])
    interpreter.environment.push_back(common::to_bytes(word));
  return make_request(options, &interpreter);
}

nb::class_<PySession> bind_session(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<nb::gil_scoped_release> no_gil;
  return nb::class_<PySession>(module, "Session")
      .def("__init__", open_session, "spec"_a, "interpreter"_a = nb::none())
      .def_prop_ro("count", [](const PySession& self) { return self.session->opened().count; })
      .def_prop_ro("workers", [](const PySession& self) { return self.session->opened().ring.workers; })
      .def_prop_ro("capacity", [](const PySession& self) { return self.session->opened().ring.capacity; })
      .def_prop_ro("fields", fields_of)
      .def_prop_ro("classes", classes_of)
      .def("await_room",
           [](PySession& self) {
             if (!without_gil([&] { return self.session->await_room(); })) raise_still_waiting();
           })
      .def("peek", peek_batch)
      .def("fetch", fetch_batch, "ids"_a.none(), "epoch"_a)
      .def(
          "cancel", [](PySession& self) { self.session->cancel(); }, no_gil)
      .def(
          "stats", [](PySession& self) { return to_document(self.session->status()).dump(); }, no_gil)
      .def("close", &PySession::close);
}

}  // namespace stoker::client

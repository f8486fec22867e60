#include "client/python/binding/session.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "client/python/binding/batches.hpp"
#include "client/python/binding/errors.hpp"
#include "client/python/binding/ids.hpp"
#include "client/python/binding/signals.hpp"
#include "client/src/api/errors.hpp"
#include "common/processes.hpp"
#include "common/python/convert.hpp"
#include "common/python/forking.hpp"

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

void open_session(nb::pointer_and_handle<PySession> self, nb::handle spec, nb::handle starter) {
  OpenRequest request = request_for(spec, starter);
  auto session = without_gil([&] { return std::make_unique<Session>(std::move(request), python_hooks()); });
  keep_in(self.h, "_starter", starter);
  (new (self.p) PySession())->session = std::move(session);
}

/// Returns how to start fresh workers. `settings` is a FreshSettings of stoker/_trainer/python_queue.py.
Interpreter fresh_interpreter(nb::handle starter, nb::handle settings) {
  Interpreter interpreter{.identity = common::to_document(settings.attr("identity")),
                          .job = nb::cast<int>(settings.attr("job")),
                          .modules = nb::cast<int>(starter.attr("modules")),
                          .closes_gracefully = nb::cast<bool>(settings.attr("closes_gracefully"))};
  for (const nb::handle word : settings.attr("command"))
    interpreter.command.push_back(common::to_bytes(word));
  for (const nb::handle word : settings.attr("environment"))
    interpreter.environment.push_back(common::to_bytes(word));
  return interpreter;
}

/// Forks a snapshot for the request, and says how to do without it.
void add_snapshot(nb::handle starter, OpenRequest& request) {
  const int modules = nb::cast<int>(starter.attr("modules"));
  const auto run = [starter](int socket, int trainer) {
    return nb::cast<int>(starter.attr("run_snapshot")(socket, trainer));
  };
  // A handler that raised inside one of Python's fork hooks would be ignored, and leave that hook's lock
  // held.
  std::shared_ptr<Snapshot> snapshot;
  defer_signals([&] {
    snapshot = std::make_shared<Snapshot>(common::fork_interpreter, modules, run);
    return nb::none();
  });
  use_interpreter({.modules = modules, .closes_gracefully = true, .snapshot = snapshot}, request);
  request.fresh_interpreter = [starter](const proto::Cause& why) {
    const nb::gil_scoped_acquire gil;
    const nb::tuple arguments =
        nb::make_tuple(proto::printable(why.message), proto::printable(why.traceback));
    return fresh_interpreter(starter, call_python(starter.attr("fall_back"), arguments));
  };
}

/// Returns the spec with this interpreter and its path, in which the queue's helper processes then run.
nb::dict with_interpreter(nb::handle spec) {
  const nb::module_ sys = nb::module_::import_("sys");
  nb::dict extended;
  extended.update(spec);
  // An embedded interpreter may not know of a program.
  if (PyObject_IsTrue(nb::object(sys.attr("executable")).ptr()) != 1) return extended;
  nb::list words;
  words.append(sys.attr("executable"));
  for (const nb::handle entry : sys.attr("path")) {
    if (nb::isinstance<nb::str>(entry)) words.append(entry);
  }
  extended["python"] = words;
  return extended;
}

nb::tuple take_last_messages(const PySession& self) {
  const LastMessages last =
      python_is_exiting() ? LastMessages() : without_gil([&] { return self.session->take_last_messages(); });
  nb::list warnings;
  for (const std::string& text : last.warnings) warnings.append(proto::printable(text));
  return nb::make_tuple(last.status ? std::optional(to_document(*last.status).dump()) : std::nullopt,
                        warnings);
}

std::optional<PyBatch> peek_batch(PySession& self) {
  auto data = without_gil([&] { return self.session->peek(); });
  return data ? std::optional(PyBatch{std::move(data)}) : std::nullopt;
}

PyBatch fetch_batch(PySession& self, nb::handle values, std::uint64_t epoch) {
  const Ids ids = to_ids(values);
  return {without_gil([&] { return self.session->fetch(ids, epoch); })};
}

nb::list names_of(PySession& self, nb::handle values) {
  const Ids ids = to_ids(values);
  nb::list names;
  for (const std::string& each : without_gil([&] { return self.session->names(ids); }))
    names.append(to_str(each));
  return names;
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

OpenRequest request_for(nb::handle spec, nb::handle starter) {
  const proto::Document options =
      with_public_errors([&] { return common::to_document(with_interpreter(spec)); });
  if (starter.is_none()) return make_request(options);
  if (const nb::object fresh = starter.attr("fresh"); !fresh.is_none()) {
    const Interpreter interpreter = fresh_interpreter(starter, fresh);
    return make_request(options, &interpreter);
  }
  OpenRequest request = make_request(options);
  with_public_errors([&] { add_snapshot(starter, request); });
  return request;
}

nb::class_<PySession> bind_session(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<nb::gil_scoped_release> no_gil;
  module.def("is_alive", common::is_alive);
  module.def(
      "start_daemon", [] { with_public_errors([] { Connection::find_or_start(true, python_hooks()); }); },
      no_gil);
  return nb::class_<PySession>(module, "Session", nb::dynamic_attr())
      .def("__init__", open_session, "spec"_a, "starter"_a = nb::none())
      .def_prop_ro("count", [](const PySession& self) { return self.session->opened().count; })
      .def_prop_ro("workers", [](const PySession& self) { return self.session->opened().ring.row_workers(); })
      .def_prop_ro("capacity", [](const PySession& self) { return self.session->opened().ring.capacity; })
      .def_prop_ro("fields", fields_of)
      .def_prop_ro("classes", classes_of)
      .def("await_room",
           [](PySession& self) {
             if (!without_gil([&] { return self.session->await_room(); })) raise_still_waiting();
           })
      .def(
          "worker_pids", [](PySession& self) { return self.session->worker_pids(); }, no_gil)
      .def("peek", peek_batch)
      .def("fetch", fetch_batch, "ids"_a.none(), "epoch"_a)
      .def("names", names_of, "ids"_a.none())
      .def(
          "cancel", [](PySession& self) { self.session->cancel(); }, no_gil)
      .def(
          "stats", [](PySession& self) { return to_document(self.session->status()).dump(); }, no_gil)
      .def("take_last_messages", take_last_messages)
      .def("close", &PySession::close);
}

}  // namespace stoker::client

// stoker._client, which _client.pyi describes.
// A session's hooks take the GIL while they hold its lock, so nothing may take that lock with the GIL held.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "client/python/binding/handover.hpp"
#include "client/python/binding/signals.hpp"
#include "client/src/api/errors.hpp"
#include "client/src/order/ranks.hpp"
#include "client/src/order/stream.hpp"
#include "common/python/convert.hpp"
#include "proto/version.hpp"

namespace stoker::client {
namespace {

using namespace nb::literals;
using common::to_str;
using proto::DType;

nb::object from_errors(const char* name) { return nb::module_::import_("stoker._shared.errors").attr(name); }

[[noreturn]] void raise_still_waiting() {
  PyErr_SetNone(from_errors("StillWaiting").ptr());
  throw nb::python_error();
}

Hooks python_hooks() {
  return {[] {
            const nb::gil_scoped_acquire gil;
            run_signal_handlers();
          },
          [](const std::string& text) {
            const nb::gil_scoped_acquire gil;
            call_interruptibly(from_errors("warn"), nb::make_tuple(proto::printable(text)));
          }};
}

Request request_for(nb::handle spec, nb::handle python) {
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

struct PyBatch {
  std::shared_ptr<BatchData> data;
};

struct PyExtent {
  std::shared_ptr<std::byte> memory;
  std::uint64_t bytes;
};

std::optional<PyExtent> extent_of(const PyBatch& self) {
  if (!self.data->lease) return std::nullopt;
  return PyExtent{self.data->memory, self.data->extent_bytes};
}

int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  const BatchData& data = *nb::inst_ptr<PyBatch>(self)->data;
  return PyBuffer_FillInfo(view, self, data.memory.get(), static_cast<Py_ssize_t>(data.bytes), 0, flags);
}

nb::list values_of(nb::handle self) {
  const BatchData& data = *nb::cast<PyBatch&>(self).data;
  const std::vector<proto::Field>& fields = data.queue->fields;
  nb::list values;
  for (const proto::Field& field : fields) {
    values.append(field.type.kind == proto::FieldKind::tensor ? nb::none() : nb::object(nb::list()));
  }
  for (const proto::Part& part : data.parts) {
    const proto::FieldKind kind = fields[part.field].type.kind;
    if (kind == proto::FieldKind::bytes_list) {
      const std::span sample(data.data(part), part.shape.bytes(part.dtype));
      nb::borrow<nb::list>(values[part.field]).append(common::to_bytes_list(sample));
      continue;
    }
    const bool string = kind == proto::FieldKind::bytes || kind == proto::FieldKind::text;
    nb::object value = string ? nb::bytes(data.data(part), part.shape.bytes(part.dtype))
                              : common::make_array(part.dtype, part.shape, self, part.offset);
    if (kind == proto::FieldKind::text) value = value.attr("decode")("utf-8", "surrogateescape");
    if (kind == proto::FieldKind::tensor) {
      values[part.field] = value;
    } else {
      nb::borrow<nb::list>(values[part.field]).append(value);
    }
  }
  return values;
}

template <class T>
nb::object copy_as_array(const std::vector<T>& values, DType dtype) {
  return call_python(common::borrow_array(dtype, {std::ssize(values)}, values.data()).attr("copy"));
}

struct PySession {
  PySession() = default;
  PySession(const PySession&) = delete;
  PySession& operator=(const PySession&) = delete;
  ~PySession() {
    without_gil([&] { session.reset(); });
  }

  void close() const {
    // A thread that Python has stopped may hold the session's lock. The queue ends with the process anyway.
    if (!python_is_exiting()) without_gil([&] { session->close(); });
  }

  std::unique_ptr<Session> session;
};

template <class Bound, class Kind>
void open(Bound* self, nb::handle spec, nb::handle interpreter) {
  Request request = request_for(spec, interpreter);
  auto session = without_gil([&] { return std::make_unique<Kind>(std::move(request), python_hooks()); });
  (new (self) Bound())->session = std::move(session);
}

struct PyStream : PySession {
  [[nodiscard]] Stream& stream() const { return static_cast<Stream&>(*session); }
};

struct PyPass {
  nb::object owner;
  Stream& stream;
  std::shared_ptr<Pass> pass = std::make_shared<Pass>();
};

PyBatch offer_batch(PyPass& self) {
  if (auto data = without_gil([&] { return self.stream.offer(self.pass); })) return {std::move(data)};
  if (self.pass->ended) throw nb::stop_iteration();
  raise_still_waiting();
}

void post(PySession& self, std::vector<std::int64_t> ids, std::uint64_t epoch, std::uint64_t step,
          std::uint64_t position, std::optional<std::uint32_t> real_rows, std::optional<std::uint32_t> lane,
          std::optional<std::uint64_t> seed, const nb::bytes& payload) {
  const auto rows = static_cast<std::uint32_t>(ids.size());
  const std::uint64_t key =
      seed ? draws_key(*seed, 0, false) : draws_key(self.session->spec().seed, epoch, false);
  BatchRequest order{{epoch, step, position, rows, std::min(rows, real_rows.value_or(rows)), key,
                      lane.value_or(proto::kAnyLane), static_cast<std::uint32_t>(payload.size())},
                     std::move(ids),
                     {payload.c_str(), payload.size()}};
  without_gil([&] { self.session->post(std::move(order)); });
}

nb::list fields_of(const PySession& self) {
  nb::list fields;
  for (const auto& [field, type] : self.session->opened().fields) {
    fields.append(nb::make_tuple(to_str(field),
                                 type.dtype ? nb::object(to_str(name(*type.dtype))) : nb::none(),
                                 common::to_tuple(type.shape), to_str(name(type.kind))));
  }
  return fields;
}

template <class... Details>
void raise(const char* type, const Error& error, const Details&... details) {
  const nb::object kind = from_errors(type);
  PyErr_SetObject(kind.ptr(),
                  call_python(kind, nb::make_tuple(proto::printable(error.what()), details...)).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const QueueKilled& error) {
    raise("QueueKilled", error, to_str(name(error.reason())), error.pid(), error.signal(), error.sample(),
          error.traceback().empty() ? std::nullopt : std::optional(error.traceback()));
  } catch (const SpecError& error) {
    raise("SpecError", error);
  } catch (const DaemonUnavailable& error) {
    raise("DaemonUnavailable", error);
  } catch (const Error& error) {
    raise("Error", error);
  }
}

nb::tuple launched_shard() {
  const proto::Shard shard = with_public_errors([] { return find_launch().value_or(Launch()).shard; });
  return nb::make_tuple(shard.rank, shard.world_size);
}

void bind_batch(nb::module_& module) {
  static std::array<PyType_Slot, 2> slots{
      {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {0, nullptr}}};
  nb::class_<PyExtent>(module, "Extent")
      .def_prop_ro("address",
                   [](const PyExtent& self) { return reinterpret_cast<std::uintptr_t>(self.memory.get()); })
      .def_ro("size", &PyExtent::bytes)
      .def_prop_ro("retired", [](const PyExtent& self) { return self.memory.use_count() == 1; });
  nb::class_<PyBatch>(module, "BatchData", nb::type_slots(slots.data()), nb::is_weak_referenceable())
      .def("extent", extent_of)
      .def("share", [](const PyBatch& self) { return PyBatch{self.data}; })
      .def("same_as", [](const PyBatch& self, const PyBatch& other) { return self.data == other.data; })
      .def_prop_ro("epoch", [](const PyBatch& self) { return self.data->order.ticket.epoch; })
      .def_prop_ro("step", [](const PyBatch& self) { return self.data->order.ticket.step; })
      .def("ids", [](const PyBatch& self) { return copy_as_array(self.data->order.ids, DType::int64); })
      .def("valid", [](const PyBatch& self) { return copy_as_array(self.data->valid, DType::boolean); })
      .def("values", values_of);
}

void bind_session(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> no_gil;
  nb::class_<PySession>(module, "Session")
      .def("__init__", open<PySession, Session>, "spec"_a, "interpreter"_a = nb::none())
      .def_prop_ro("count", [](const PySession& self) { return self.session->opened().count; })
      .def_prop_ro("fingerprint", [](const PySession& self) { return self.session->opened().fingerprint; })
      .def_prop_ro("workers", [](const PySession& self) { return self.session->opened().ring.workers; })
      .def_prop_ro("capacity", [](const PySession& self) { return self.session->opened().ring.capacity; })
      .def_prop_ro("fields", fields_of)
      .def_prop_ro("classes",
                   [](const PySession& self) {
                     nb::list classes;
                     for (const std::string& each : self.session->opened().classes)
                       classes.append(to_str(each));
                     return classes;
                   })
      .def(
          "has_room", [](PySession& self) { return self.session->has_room(); }, no_gil)
      .def("await_room",
           [](PySession& self) {
             if (!without_gil([&] { return self.session->await_room(); })) raise_still_waiting();
           })
      .def("post", post, "ids"_a, nb::kw_only(), "epoch"_a, "step"_a, "position"_a,
           "real_rows"_a = nb::none(), "lane"_a = nb::none(), "seed"_a = nb::none(),
           "payload"_a = nb::bytes(""))
      .def("take",
           [](PySession& self) {
             auto data = without_gil([&] { return self.session->take(); });
             if (!data) raise_still_waiting();
             return PyBatch{std::move(data)};
           })
      .def(
          "peek",
          [](PySession& self) {
            auto data = self.session->peek();
            return data ? std::optional(PyBatch{std::move(data)}) : std::nullopt;
          },
          no_gil)
      .def(
          "cancel", [](PySession& self) { self.session->cancel(); }, no_gil)
      .def(
          "fetch",
          [](PySession& self, const std::vector<std::int64_t>& ids, std::uint64_t epoch) {
            return PyBatch{self.session->fetch(ids, epoch)};
          },
          no_gil)
      .def(
          "stats", [](PySession& self) { return to_document(self.session->status()).dump(); }, no_gil)
      .def("close", &PySession::close);

  nb::class_<PyPass>(module, "Pass")
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", offer_batch)
      .def(
          "check", [](PyPass& self) { self.stream.check(self.pass); }, no_gil)
      .def("commit", [](PyPass& self) { self.stream.commit(*self.pass); });

  nb::class_<PyStream, PySession>(module, "Stream")
      .def("__init__", open<PyStream, Stream>, "spec"_a, "interpreter"_a = nb::none())
      .def("read",
           [](nb::handle self) {
             return PyPass{nb::borrow(self), nb::cast<PyStream&>(self).stream()};
           })
      .def(
          "state", [](PyStream& self) { return self.stream().state().dump(); }, no_gil)
      .def(
          "restore",
          [](PyStream& self, nb::handle state) {
            const proto::Document document = with_public_errors([&] { return common::to_document(state); });
            without_gil([&] { self.stream().restore(document); });
          },
          "state"_a.none())
      .def("opened_shard",
           [](PyStream& self) {
             const proto::Shard shard = self.stream().spec().shard.value();
             return nb::make_tuple(shard.rank, shard.world_size);
           })
      .def(
          "reshard",
          [](PyStream& self, std::uint32_t rank, std::uint32_t size, bool packed) {
            self.stream().reshard({rank, size}, packed);
          },
          no_gil)
      .def(
          "steps", [](PyStream& self) { return self.stream().steps(); }, no_gil)
      .def(
          "epoch", [](PyStream& self) { return self.stream().epoch(); }, no_gil)
      .def(
          "set_epoch", [](PyStream& self, std::uint64_t epoch) { self.stream().set_epoch(epoch); }, no_gil);
}

}  // namespace
}  // namespace stoker::client

NB_MODULE(_client, module) {
  // Batches that a daemon thread still holds at exit are no leak.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(stoker::client::translate);
  module.attr("__version__") = stoker::common::to_str(stoker::proto::kVersion);
  module.def("launched_shard", stoker::client::launched_shard);
  stoker::client::bind_batch(module);
  stoker::client::bind_session(module);
  stoker::client::bind_handover(module);
  nanobind::module_::import_("atexit").attr("register")(
      nanobind::cpp_function(stoker::client::survive_daemon_threads));
}

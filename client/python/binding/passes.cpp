#include "client/python/binding/passes.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <nlohmann/json.hpp>

#include "client/python/binding/batches.hpp"
#include "client/python/binding/errors.hpp"
#include "client/python/binding/ids.hpp"
#include "client/python/binding/prefetchers.hpp"
#include "client/python/binding/python_sampler.hpp"
#include "client/python/binding/states.hpp"
#include "client/src/api/errors.hpp"
#include "common/python/convert.hpp"

// Python calls these classes under the loader's LoaderLock, which lets one thread in at a time as Epochs
// requires.

namespace stoker::client {
namespace {

void open_stream(nb::pointer_and_handle<PyStream> self, nb::handle spec, nb::handle starter,
                 nb::handle sampler, bool lanes) {
  OpenRequest request = request_for(spec, starter);
  const bool planned = sampler.is_none() && !lanes;
  const bool batched = !sampler.is_none() && nb::cast<bool>(sampler.attr("batched"));
  const Stream::MakeOrder make_order = [&](const Session& open) -> std::unique_ptr<BatchOrder> {
    if (!lanes) return make_python_sampler_order(sampler, batched, open);
    return std::make_unique<LaneOrder>(open.spec(), open.opened(),
                                       LaneOrder::Options{open.spec().batch_size});
  };
  auto stream = without_gil([&] {
    if (planned) return std::make_unique<Stream>(std::move(request), python_hooks());
    return std::make_unique<Stream>(std::move(request), python_hooks(), make_order);
  });
  keep_in(self.h, "_sampler", sampler);
  keep_in(self.h, "_starter", starter);
  (new (self.p) PyStream())->session = std::move(stream);
}

/// Python's Pass. Its attributes keep alive the Python objects that its members refer to.
struct PyPass {
  Epochs* epochs;
  std::shared_ptr<Pass> pass;
  std::function<nb::object()> next{};  ///< Offers the next item.
};

nb::object make_pass(nb::handle owner, Epochs& epochs) {
  nb::object self = nb::cast(PyPass{&epochs, std::make_shared<Pass>()});
  keep_in(self, "_owner", owner);
  return self;
}

nb::object read_stream(nb::handle owner, nb::handle unpack) {
  Stream& stream = nb::cast<PyStream&>(owner).stream();
  nb::object self = make_pass(owner, stream);
  auto& bound = nb::cast<PyPass&>(self);
  const auto offer = [&stream, &pass = bound.pass] {
    if (auto data = without_gil([&] { return stream.offer(pass); }))
      return nb::cast(PyBatch{std::move(data)});
    if (pass->ended) throw nb::stop_iteration();
    raise_still_waiting();
  };
  if (auto* lanes = dynamic_cast<LaneOrder*>(&stream.order())) {
    bound.next = [lanes, offer, unpack = keep_in(self, "_unpack", unpack)] {
      return next_of_lanes(*lanes, unpack, offer);
    };
  } else {
    bound.next = offer;
  }
  return self;
}

/// Returns a pass over epochs whose batches Python makes. `start` is as _client.pyi describes it.
nb::object read_epochs(nb::handle owner, nb::handle start) {
  auto& epochs = nb::cast<Epochs&>(owner);
  nb::object self = make_pass(owner, epochs);
  auto& bound = nb::cast<PyPass&>(self);
  bound.next = [&epochs, &pass = bound.pass, self = nb::handle(self),
                start = keep_in(self, "_start", start)] {
    if (pass->ended) throw nb::stop_iteration();
    epochs.enter(pass, [&] { keep_in(self, "_items", call_python(start)); });
    const nb::object item = next_item(self.attr("_items"));
    if (!item) {
      epochs.finish(*pass);
      throw nb::stop_iteration();
    }
    epochs.record_offer(*pass, {.epoch = epochs.cursor().epoch,
                                .position = nb::cast<std::uint64_t>(item[1]),
                                .last_ids = try_to_ids(item[2]).value_or(Ids())});
    return nb::object(item[0]);
  };
  return self;
}

std::optional<NativeOffers> native_offers(nb::handle pass, nb::handle assemble) {
  auto* stream = dynamic_cast<Stream*>(nb::cast<PyPass&>(pass).epochs);
  const bool native = stream != nullptr && stream->order().predictable() &&
                      nb::isinstance<Assembler>(assemble) && !nb::cast<Assembler&>(assemble).runs_python();
  if (!native) return std::nullopt;
  return NativeOffers{nb::borrow(pass), pass.attr("commit"), nb::borrow(assemble)};
}

nb::tuple make_native_offer(const NativeOffers& self) {
  const nb::object data = nb::inst_ptr<PyPass>(self.pass)->next();
  return nb::make_tuple((*nb::inst_ptr<Assembler>(self.assembler))(data), self.commit);
}

Cursor load_state(PyStream& self, nb::handle state) {
  BatchOrder& order = self.stream().order();
  const std::string example = order.save({});
  if (!self.stream().opened().stream || nb::hasattr(state, "items") || !nb::isinstance<nb::sequence>(state))
    return with_public_errors([&] { return order.load(known_members(state, example)); });
  nlohmann::json states = nlohmann::json::array();
  for (const nb::handle each : state) states.push_back(known_members(each, example).json());
  return with_public_errors([&] { return order.load(proto::Document(std::move(states))); });
}

Epochs& epochs_of(Epochs& self) { return self; }

Epochs& epochs_of(PyStream& self) {
  // The position of a sampler or of lanes can be read in a forked child, and that of the plan cannot.
  if (self.stream().order().predictable()) self.stream().check_owner();
  return self.stream();
}

/// Adds what Epochs and Stream have in common. A bound class can have only one base, and Stream's is Session.
template <class Self, class... Bases>
nb::class_<Self, Bases...>& add_position(nb::class_<Self, Bases...>& bound) {
  return bound.def_prop_ro("cursor", [](Self& self) { return Cursor(epochs_of(self).cursor()); })
      .def_prop_ro("in_pass", [](Self& self) { return epochs_of(self).in_pass(); })
      .def_prop_ro("step", [](Self& self) { return epochs_of(self).step(); })
      .def(
          "seek_step", [](Self& self, std::uint64_t step) { epochs_of(self).seek_step(step); },
          nb::call_guard<nb::gil_scoped_release>())
      .def(
          "set_epoch", [](Self& self, std::uint64_t epoch) { epochs_of(self).set_epoch(epoch); },
          nb::call_guard<nb::gil_scoped_release>());
}

void bind_stream(nb::module_& module) {
  using namespace nb::literals;
  const nb::call_guard<nb::gil_scoped_release> no_gil;
  nb::class_<PyStream, PySession> bound(module, "Stream", nb::dynamic_attr());
  add_position(bound)
      .def("__init__", open_stream, "spec"_a, "starter"_a = nb::none(), "sampler"_a = nb::none(),
           "lanes"_a = false)
      .def("read", read_stream, "unpack"_a = nb::none())
      .def("state", [](PyStream& self) { return self.stream().state(); })
      .def("set_lane_state",
           [](PyStream& self, std::uint32_t lane, const nb::bytes& state) {
             dynamic_cast<LaneOrder&>(self.stream().order()).set_state(lane, {state.c_str(), state.size()});
           })
      .def("load", load_state, "state"_a.none())
      .def(
          "seek", [](PyStream& self, const Cursor& cursor) { self.stream().restore(cursor); }, no_gil)
      .def(
          "steps", [](PyStream& self) { return self.stream().steps(); }, no_gil)
      .def_prop_ro("shard",
                   [](PyStream& self) {
                     return std::pair(self.stream().shard().rank, self.stream().shard().world_size);
                   })
      .def_prop_ro("is_stream", [](PyStream& self) { return self.stream().opened().stream.has_value(); })
      .def_prop_ro(
          "is_endless",
          [](PyStream& self) { return self.stream().opened().stream.value_or(proto::StreamShape()).endless; })
      .def_prop_ro("has_length", [](PyStream& self) { return self.stream().order().has_length(); })
      .def_prop_ro("tail_rows", [](PyStream& self) { return self.stream().order().tail_rows(); });
}

void bind_epochs(nb::module_& module) {
  nb::class_<Epochs> bound(module, "Epochs");
  add_position(bound)
      .def(nb::init())
      .def("read", read_epochs)
      .def("seek", &Epochs::seek)
      .def("__getstate__", [](Epochs& self) { return std::pair(self.cursor(), self.moved()); })
      .def("__setstate__", [](Epochs& self, const std::pair<Cursor, bool>& state) {
        new (&self) Epochs(state.first, state.second);
      });
}

}  // namespace

void bind_passes(nb::module_& module) {
  nb::class_<NativeOffers>(module, "NativeOffers").def("__call__", make_native_offer);
  nb::class_<PyPass>(module, "Pass", nb::dynamic_attr())
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", [](PyPass& self) { return self.next(); })
      .def("check", [](PyPass& self) { self.epochs->check(self.pass); })
      .def("commit", [](PyPass& self) { self.epochs->commit(*self.pass); })
      .def("native_offers", native_offers, nb::arg().none());
  bind_stream(module);
  bind_epochs(module);
}

}  // namespace stoker::client

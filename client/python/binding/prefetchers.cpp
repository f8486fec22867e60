#include "client/python/binding/prefetchers.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include "client/python/binding/batches.hpp"
#include "client/python/binding/errors.hpp"
#include "client/python/binding/ids.hpp"
#include "client/src/order/draw_keys.hpp"
#include "client/src/order/prefetcher.hpp"

namespace stoker::client {
namespace {

/// Makes requests of the tuples (ids, step, position, lane, payload) that a Python iterator gives.
class PythonRequests final : public RequestSource {
 public:
  /// The two Python objects must outlive it. `owner` stores the iterator's exception.
  PythonRequests(nb::handle owner, nb::handle iterator, std::uint64_t epoch, std::uint64_t key)
      : owner_(owner), iterator_(iterator), epoch_(epoch), key_(key) {}

  std::optional<Step> next() override {
    return storing_exceptions(owner_, [&]() -> std::optional<Step> {
      const nb::object item = next_item(iterator_);
      if (!item) return std::nullopt;
      using Fields =
          std::tuple<nb::object, std::uint64_t, std::uint64_t, std::optional<std::uint32_t>, nb::bytes>;
      const auto [values, step, position, lane, payload] = nb::cast<Fields>(item);
      Ids ids = to_ids(values);
      const auto rows = static_cast<std::uint32_t>(ids.size());
      return Step{{{epoch_, step, position, rows, rows, key_, lane.value_or(proto::kAnyLane),
                    static_cast<std::uint32_t>(payload.size())},
                   std::move(ids),
                   {payload.c_str(), payload.size()}}};
    });
  }

 private:
  nb::handle owner_;
  nb::handle iterator_;
  std::uint64_t epoch_;
  std::uint64_t key_;
};

/// Python's Prefetcher.
struct PyPrefetcher {
  Prefetcher prefetcher;
  std::shared_ptr<RequestSource> source{};
  nb::handle unpack{};     ///< It is set if the source is a LaneOrder.
  std::uint64_t turn = 0;  ///< For lanes, the position just after the last batch that `next` gave.

  nb::object next() {
    std::uint64_t position = 0;
    const auto take = [&] {
      Prefetcher::Taken taken = without_gil([&] { return prefetcher.take(*source); });
      if (taken.ended) throw nb::stop_iteration();
      if (!taken.batch) raise_still_waiting();
      position = taken.after.position;
      return nb::cast(PyBatch{std::move(taken.batch)});
    };
    if (!unpack) return take();
    auto& lanes = static_cast<LaneOrder&>(*source);
    nb::object pair = next_of_lanes(lanes, unpack, [&] {
      if (lanes.ended({})) throw nb::stop_iteration();
      return take();
    });
    turn = position;
    return pair;
  }
};

/// Returns a Prefetcher that has no source yet, and keeps its session alive.
nb::object make_prefetcher(nb::handle session, std::optional<std::size_t> depth) {
  Session& open = *nb::cast<PySession&>(session).session;
  nb::object self = nb::cast(PyPrefetcher{Prefetcher(open, depth.value_or(open.opened().ring.capacity))});
  keep_in(self, "_session", session);
  return self;
}

nb::object prefetch(nb::handle session, nb::handle requests, std::uint64_t epoch,
                    std::optional<std::uint64_t> key, std::optional<std::size_t> depth) {
  nb::object self = make_prefetcher(session, depth);
  const std::uint64_t seed = nb::cast<PySession&>(session).session->spec().seed;
  nb::cast<PyPrefetcher&>(self).source = std::make_shared<PythonRequests>(
      self, keep_in(self, "_requests", nb::iter(requests)), epoch, key.value_or(epoch_key(seed, epoch)));
  return self;
}

nb::object prefetch_lanes(nb::handle session, nb::handle unpack, std::uint32_t rows, std::uint64_t epoch,
                          std::optional<std::uint64_t> key, std::optional<std::size_t> depth,
                          std::uint64_t turn, const nb::bytes& payload) {
  const Session& open = *nb::cast<PySession&>(session).session;
  auto lanes = std::make_shared<LaneOrder>(open.spec(), open.opened(),
                                           LaneOrder::Options{rows, key, {payload.c_str(), payload.size()}});
  lanes->start({.epoch = epoch, .position = turn});
  nb::object self = make_prefetcher(session, depth);
  auto& prefetcher = nb::cast<PyPrefetcher&>(self);
  prefetcher.source = std::move(lanes);
  prefetcher.unpack = keep_in(self, "_unpack", unpack);
  prefetcher.turn = turn;
  return self;
}

}  // namespace

void bind_prefetchers(nb::module_& module, nb::class_<PySession>& session) {
  using namespace nb::literals;
  nb::class_<PyPrefetcher>(module, "Prefetcher", nb::dynamic_attr())
      .def("__iter__", [](nb::handle self) { return self; })
      .def("__next__", &PyPrefetcher::next)
      .def("top_up", [](PyPrefetcher& self) { without_gil([&] { self.prefetcher.top_up(*self.source); }); })
      .def("set_lane_state",
           [](PyPrefetcher& self, std::uint32_t lane, const nb::bytes& state) {
             dynamic_cast<LaneOrder&>(*self.source).set_state(lane, {state.c_str(), state.size()});
           })
      .def_ro("turn", &PyPrefetcher::turn);
  session.def("prefetch", prefetch, "requests"_a, nb::kw_only(), "epoch"_a, "key"_a = nb::none(),
              "depth"_a = nb::none());
  session.def("prefetch_lanes", prefetch_lanes, "unpack"_a, nb::kw_only(), "rows"_a, "epoch"_a,
              "key"_a = nb::none(), "depth"_a = nb::none(), "turn"_a = 0, "payload"_a = nb::bytes(""));
  module.def("torch_pass_key", torch_pass_key);
}

}  // namespace stoker::client

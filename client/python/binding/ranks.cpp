#include "client/python/binding/ranks.hpp"

#include <nanobind/stl/pair.h>

#include "client/python/binding/passes.hpp"
#include "client/src/api/errors.hpp"
#include "client/src/order/rank_policy.hpp"
#include "client/src/order/ranks.hpp"
#include "client/src/order/tails.hpp"

namespace stoker::client {
namespace {

using ShardPair = std::pair<std::uint32_t, std::uint32_t>;

void make_policy(RankPolicy* self, nb::handle option, nb::handle sampler, bool iterable) {
  using Kind = RankPolicy::Kind;
  using Option = RankPolicy::Option;
  Kind kind = iterable ? Kind::lanes : Kind::plan;
  if (!sampler.is_none())
    kind = nb::cast<bool>(sampler.attr("distributed")) ? Kind::distributed_sampler : Kind::sampler;
  const Option given = nb::isinstance<nb::str>(option) ? Option::automatic : Option::named;
  new (self) RankPolicy(option.is_none() ? Option::unset : given, kind);
}

}  // namespace

void bind_ranks(nb::module_& module) {
  const nb::call_guard<nb::gil_scoped_release> no_gil;
  nb::class_<RankPolicy>(module, "RankPolicy")
      .def("__init__", make_policy, nb::arg().none(), nb::arg().none(), nb::arg())
      .def_prop_ro("forbids_split", &RankPolicy::forbids_split)
      .def("check_opening", &RankPolicy::check_opening)
      .def("require_distributed_sampler", &RankPolicy::require_distributed_sampler)
      .def(
          "follow_group",
          [](RankPolicy& self, PyStream& stream, ShardPair group) {
            self.follow_group(stream.stream(), {group.first, group.second});
          },
          no_gil)
      .def(
          "join",
          [](RankPolicy& self, PyStream& stream, ShardPair shard, bool packed) {
            self.join(stream.stream(), {shard.first, shard.second}, packed);
          },
          no_gil);
  module.def("launched_shard", [] {
    const proto::Shard shard = with_public_errors([] { return find_launch().value_or(Launch()).shard; });
    return std::pair(shard.rank, shard.world_size);
  });
  module.def("split_step", [](std::uint64_t rows, std::uint64_t batch_size, std::uint32_t rank,
                              std::uint32_t world_size, bool packed) {
    const RankRows own = split_step(rows, batch_size, {rank, world_size}, packed);
    return std::pair(own.first, own.count);
  });
}

}  // namespace stoker::client

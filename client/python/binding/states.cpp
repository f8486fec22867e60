#include "client/python/binding/states.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <nlohmann/json.hpp>

#include "client/python/binding/ids.hpp"
#include "client/python/binding/python_sampler.hpp"
#include "client/src/api/errors.hpp"
#include "client/src/order/provenance.hpp"
#include "common/python/convert.hpp"

namespace stoker::client {
namespace {

/// An IdsChecksum as Python has it.
using ChecksumPair = std::optional<std::pair<std::uint64_t, std::uint32_t>>;

ChecksumPair to_pair(const std::optional<proto::IdsChecksum>& checksum) {
  return checksum ? ChecksumPair({checksum->batches, checksum->crc}) : std::nullopt;
}

std::optional<proto::IdsChecksum> from_pair(const ChecksumPair& pair) {
  return pair ? std::optional(proto::IdsChecksum{pair->first, pair->second}) : std::nullopt;
}

void set_checksum(Cursor& cursor, const ChecksumPair& pair) {
  cursor.last_ids.clear();
  cursor.checksum = from_pair(pair);
}

ChecksumPair checksum_keys(std::uint64_t batches, nb::handle keys) {
  const std::optional<Ids> ids = try_to_ids(keys);
  return ids ? to_pair(checksum_ids(batches, *ids)) : std::nullopt;
}

void check_keys_repeat(const ChecksumPair& saved, std::uint64_t batches, nb::handle keys) {
  if (!saved || saved->first != batches) return;
  const proto::IdsChecksum now = checksum_ids(batches, try_to_ids(keys).value_or(Ids()));
  with_public_errors([&] { check_ids_repeat({saved->first, saved->second}, now, kPythonSamplerAdvice); });
}

StateIdentity to_identity(const nb::dict& members) {
  StateIdentity identity;
  for (const auto [name, value] : members)
    identity.emplace_back(common::to_bytes(name), common::to_document(value));
  return identity;
}

Cursor read_python_state(nb::handle state, const nb::dict& members) {
  return with_public_errors([&] {
    const StateIdentity identity = to_identity(members);
    return read_position(identity, known_members(state, write_position(identity, {})));
  });
}

/// Evidence::FirstBatch as Python has it.
using FirstBatchPair = std::optional<std::pair<std::uint64_t, std::string>>;

/// Converts tuples of (path, value, counts_ranks). A path may have lone surrogates, which UTF-8 cannot hold.
std::vector<Fact> to_facts(nb::handle tuples) {
  const auto utf8 = [](nb::handle text) {
    return common::to_bytes(text.attr("encode")("utf-8", "backslashreplace"));
  };
  std::vector<Fact> facts;
  for (const nb::handle each : tuples)
    facts.push_back({utf8(each[0]), utf8(each[1]), nb::cast<bool>(each[2])});
  return facts;
}

LoaderFacts to_loader_facts(const nb::dict& facts) {
  const auto [rank, world_size] = nb::cast<std::pair<std::uint32_t, std::uint32_t>>(facts["process"]);
  return {.process = {rank, world_size},
          .dataset = to_facts(facts["dataset"]),
          .samplers = to_facts(facts["samplers"]),
          .iterable = nb::cast<bool>(facts["iterable"]),
          .hints = nb::cast<std::uint32_t>(facts["hints"]),
          .resplits = nb::cast<bool>(facts["resplits"]),
          .own_share = nb::cast<bool>(facts["own_share"])};
}

std::string write_python_provenance(const nb::dict& facts, const FirstBatchPair& first,
                                    const ChecksumPair& last_ids) {
  Evidence evidence{.last_ids = from_pair(last_ids)};
  if (first) evidence.first_batch = {first->first, first->second};
  return write_provenance(to_loader_facts(facts), evidence);
}

nb::tuple check_python_provenance(const nb::dict& facts, nb::handle text, bool begun, nb::handle digest) {
  if (!nb::isinstance<nb::str>(text)) throw SpecError(kNotASavedState);
  const Verdict verdict = with_public_errors([&] {
    return check_provenance(to_loader_facts(facts), common::to_bytes(text), begun, [&](std::uint64_t epoch) {
      return nb::cast<std::optional<std::string>>(call_python(digest, nb::make_tuple(epoch)));
    });
  });
  const auto& first = verdict.evidence.first_batch;
  return nb::make_tuple(verdict.problem, verdict.warnings,
                        first ? FirstBatchPair({first->epoch, first->digest}) : std::nullopt,
                        to_pair(verdict.evidence.last_ids));
}

}  // namespace

proto::Document known_members(nb::handle state, std::string_view example) {
  if (!nb::hasattr(state, "items")) throw SpecError(kNotASavedState);
  nb::dict known;
  const nlohmann::json members = nlohmann::json::parse(example);
  for (const auto& member : members.items()) {
    const nb::str name = common::to_str(member.key());
    known[name] = state.attr("get")(name);
  }
  return common::to_document(known);
}

void bind_states(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Cursor>(module, "Cursor")
      .def_ro("epoch", &Cursor::epoch)
      .def_ro("position", &Cursor::position)
      .def_prop_rw(
          "checksum", [](const Cursor& self) { return to_pair(checksum_of(self)); }, set_checksum,
          nb::for_setter(nb::arg().none()))
      .def("__getstate__",
           [](const Cursor& self) {
             return nb::make_tuple(self.epoch, self.position, to_pair(checksum_of(self)));
           })
      .def("__setstate__", [](Cursor& self, const nb::tuple& state) {
        new (&self) Cursor{.epoch = nb::cast<std::uint64_t>(state[0]),
                           .position = nb::cast<std::uint64_t>(state[1]),
                           .checksum = from_pair(nb::cast<ChecksumPair>(state[2]))};
      });
  module.def("write_state", [](const nb::dict& identity, std::uint64_t epoch, std::uint64_t position) {
    return write_position(to_identity(identity), {.epoch = epoch, .position = position});
  });
  module.def("read_state", read_python_state, "state"_a.none(), "identity"_a);
  module.def("write_provenance", write_python_provenance, nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("check_provenance", check_python_provenance);
  module.def("checksum_keys", checksum_keys);
  module.def("check_keys_repeat", check_keys_repeat, "saved"_a.none(), "batches"_a, "keys"_a);
}

}  // namespace stoker::client

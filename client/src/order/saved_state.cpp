#include "client/src/order/saved_state.hpp"

#include <boost/crc.hpp>
#include <nlohmann/json.hpp>

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::client {
namespace {

using proto::concat;

std::string shown(const proto::Document& value) {
  return value.is_null() ? "None" : value.text().value_or(value.dump());
}

}  // namespace

StateIdentity make_identity(std::string_view order, std::uint64_t fingerprint, std::uint64_t seed) {
  // Numbers of 64 bits are saved as text, since many readers of JSON would round them.
  return {{"order", proto::Document(order)},
          {"fingerprint", proto::Document(concat(std::hex, fingerprint))},
          {"seed", proto::Document(std::to_string(seed))}};
}

std::string write_position(const StateIdentity& identity, const proto::Cursor& cursor,
                           const StateMembers& more) {
  // The text is put together here because a Document would sort the members, and Python's states keep this
  // sequence.
  std::string text = concat(R"({"version":)", proto::kStateVersion);
  const auto add = [&](const StateMembers& members) {
    for (const auto& [name, value] : members) text += concat(",\"", name, "\":", value.dump());
  };
  add(identity);
  add({{"epoch", proto::Document(cursor.epoch)}, {"place", proto::Document(cursor.position)}});
  add(more);
  return text + "}";
}

proto::Cursor read_position(const StateIdentity& identity, const proto::Document& state) {
  if (!state["version"].integer()) throw proto::BadSpec(kNotASavedState);
  proto::check_state_version(proto::Arguments(state, "the saved state"));
  for (const auto& [name, value] : identity) {
    if (state[name].json() == value.json()) continue;
    throw proto::BadSpec(concat("the saved state has ", name, " ", shown(state[name]),
                                ", but this loader has ", shown(value)));
  }
  const auto count = [&](const char* name) {
    if (const auto value = state[name].integer(); value && *value >= 0)
      return static_cast<std::uint64_t>(*value);
    throw proto::BadSpec(
        concat("the saved state: ", name, " must be a whole number from 0, not ", state[name].dump()));
  };
  return {.epoch = count("epoch"), .position = count("place")};
}

proto::IdsChecksum checksum_ids(std::uint64_t batches, std::span<const std::int64_t> ids) {
  boost::crc_32_type crc;
  crc.process_bytes(ids.data(), ids.size_bytes());
  return {batches, crc.checksum()};
}

std::optional<proto::IdsChecksum> checksum_of(const proto::Cursor& cursor) {
  return cursor.last_ids.empty() ? cursor.checksum : checksum_ids(cursor.position, cursor.last_ids);
}

void check_ids_repeat(const proto::IdsChecksum& saved, const proto::IdsChecksum& now,
                      std::string_view advice) {
  if (saved.batches != now.batches || saved.crc == now.crc) return;
  throw proto::BadSpec(concat("the sampler gives other ids for batch ", now.batches - 1,
                              " than it gave before the state was saved", advice));
}

}  // namespace stoker::client

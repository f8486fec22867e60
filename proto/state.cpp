#include "proto/state.hpp"

#include <nlohmann/json.hpp>

#include "proto/errors.hpp"
#include "proto/spec.hpp"
#include "proto/text.hpp"

namespace stoker::proto {
namespace {

/// Numbers of 64 bits are saved as text, since many readers of JSON would round them.
std::string hexadecimal(std::uint64_t value) { return concat(std::hex, value); }

}  // namespace

void check_state_version(const Arguments& saved) {
  if (const auto version = saved.integer("version", 1, INT64_MAX); version > kStateVersion) {
    throw BadSpec(concat("the saved state is of version ", version, ", and this Stoker reads up to version ",
                         kStateVersion, ": upgrade Stoker"));
  }
}

Document write_state(const StreamIdentity& stream, const Cursor& cursor) {
  return Document(nlohmann::json{{"version", kStateVersion},
                                 {"order", "plan"},
                                 {"epoch", cursor.epoch},
                                 {"position", cursor.position},
                                 {"carry", cursor.carry},
                                 {"samples", stream.samples},
                                 {"fingerprint", hexadecimal(stream.fingerprint)},
                                 {"seed", std::to_string(stream.seed)},
                                 {"shuffle", stream.shuffle},
                                 {"shuffle_block", stream.shuffle_block}});
}

Cursor read_state(const Document& state, const StreamIdentity& stream) {
  const Arguments saved(state, "the saved state");
  const auto count = [&](const char* name, std::uint64_t most = INT64_MAX) {
    return static_cast<std::uint64_t>(saved.integer(name, 0, static_cast<std::int64_t>(most)));
  };
  check_state_version(saved);
  if (const std::string order = saved.text("order"); order != "plan") {
    throw BadSpec(concat("the saved state is of a loader with ",
                         order == "lanes"      ? "an iterable"
                         : order == "stream"   ? "a stream"
                         : order == "batch_by" ? "batch_by"
                                               : "a sampler",
                         ", and this one has none"));
  }
  if (const std::uint64_t samples = count("samples"); samples != stream.samples) {
    throw BadSpec(concat("the saved state is of another dataset: it had ", samples, " samples, and this has ",
                         stream.samples));
  }
  if (saved.text("fingerprint") != hexadecimal(stream.fingerprint)) {
    throw BadSpec(
        "the saved state is of another dataset: it had as many samples as this, but not the same ones, or a "
        "plug-in has changed");
  }
  const auto same = [](const char* option, const auto& then, const auto& now) {
    if (then == now) return;
    throw BadSpec(
        concat(std::boolalpha, "the saved state has ", option, " ", then, ", but this loader has ", now));
  };
  same("seed", saved.text("seed"), std::to_string(stream.seed));
  same("shuffle", saved.flag("shuffle", false), stream.shuffle);
  same("shuffle_block", count("shuffle_block"), stream.shuffle_block);

  Cursor cursor{.epoch = count("epoch")};
  // A carry is less than one global batch, and comes from the epochs before.
  const __uint128_t before = static_cast<__uint128_t>(cursor.epoch) * stream.samples;
  cursor.carry =
      count("carry", static_cast<std::uint64_t>(std::min<__uint128_t>(before, kMaxRows * kMaxRanks)));
  cursor.position = count("position", cursor.carry + stream.samples);
  return cursor;
}

}  // namespace stoker::proto

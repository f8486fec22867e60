#pragma once

// These helpers serve the targets for sources that read shards.

#include <optional>

#include "daemon/sources/source.hpp"
#include "proto/errors.hpp"
#include "tests/fuzz/save.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz {

template <class Value>
std::string little_endian(Value value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

/// A sample holds the bytes of each field, or nothing if it is bad.
using Sample = std::optional<std::vector<std::string>>;

inline Sample read_sample(daemon::Source& source, std::uint64_t id) {
  const std::vector<proto::Field>& fields = source.info().fields;
  std::vector<common::TensorView> views(fields.size());
  STOKER_CHECK(!source.name(id).empty());
  source.read_ahead(id);
  try {
    source.read(id, views);
  } catch (const common::BadSample&) {
    return std::nullopt;
  }
  std::vector<std::string> values;
  for (std::size_t field = 0; field < fields.size(); ++field) {
    const proto::FieldType& type = fields[field].type;
    STOKER_CHECK(views[field].dtype == type.dtype && (!type.fixed() || views[field].shape == type.shape));
    const std::span<const std::byte> bytes = views[field].bytes();
    values.emplace_back(std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
  }
  return values;
}

/// Returns the first samples of a shard with these bytes, or none if the shard is refused. `spec` is the
/// start of the source's JSON, up to the value of its path.
inline std::vector<Sample> read_shard(const std::string& spec, std::string_view bytes) {
  const std::string path = save("shard", bytes);
  // No directory can be made under a file, so the index is built in memory and no input affects the next.
  const test::ScopedVariable cache("STOKER_CACHE_DIR", path + "/cache");
  const test::ScopedVariable most_inflated("STOKER_CACHE_SIZE", "1MiB");
  SilentReporter reporter;
  std::unique_ptr<daemon::Source> source;
  try {
    source = daemon::open_source(proto::Document::parse(spec + '"' + path + "\"}"), reporter);
  } catch (const proto::BadSpec&) {
    return {};
  }
  std::vector<Sample> samples;
  while (samples.size() < source->info().count && samples.size() < 64)
    samples.push_back(read_sample(*source, samples.size()));
  return samples;
}

inline bool all_sound(const std::vector<Sample>& samples) {
  for (const Sample& sample : samples) {
    if (!sample) return false;
  }
  return !samples.empty();
}

}  // namespace stoker::fuzz

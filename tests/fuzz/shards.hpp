#pragma once

// These helpers serve the targets for sources that read shards.

#include <optional>
#include <tuple>

#include "daemon/sources/streams/stream_source.hpp"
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

/// Streams a source in small windows, and checks that it goes on with the same results from any cursor.
inline void check_stream(const proto::Document& options) {
  using Kind = daemon::StreamSample::Kind;
  SilentReporter reporter;
  std::unique_ptr<daemon::StreamSource> stream;
  try {
    stream = daemon::open_as_stream(options, {.lanes = 2, .buffer = 64, .repeat = false}, reporter);
  } catch (const std::runtime_error&) {
    return;
  }
  const auto next = [&] {
    const daemon::StreamSample sample = stream->next([](std::int64_t /*id*/) { return false; });
    return std::tuple(sample.kind, sample.id, std::string(sample.fault));
  };
  std::vector<daemon::LaneCursor> cursors(2, daemon::LaneCursor(stream->info().stream.value().cursor_words));
  std::vector<decltype(next())> results;
  constexpr std::size_t kResumedAt = 3;
  try {
    stream->start({}, cursors);
    while (results.size() < 64 && (results.empty() || std::get<Kind>(results.back()) != Kind::end)) {
      if (results.size() == kResumedAt) cursors = stream->cursors();
      results.push_back(next());
    }
  } catch (const std::runtime_error&) {
    return;  // The members of a tar's sample are not neighbours.
  }
  if (results.size() <= kResumedAt) return;
  stream->start({}, cursors);
  for (const auto& expected : std::span(results).subspan(kResumedAt)) STOKER_CHECK(next() == expected);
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
  const proto::Document options = proto::Document::parse(spec + '"' + path + "\"}");
  check_stream(options);
  try {
    source = daemon::open_source(options, reporter);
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

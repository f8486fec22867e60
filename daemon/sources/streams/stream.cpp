#include <algorithm>

#include "daemon/sources/definition.hpp"
#include "daemon/sources/streams/stream_source.hpp"
#include "daemon/sources/subsets/subset.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// A rank runs a thread for each of its lanes that has a shard to itself.
constexpr std::int64_t kMostLanes = 1 << 16;

/// Returns whether all the data of a source is inside streams, which have their own settings.
bool has_only_streams(const proto::Document& source) {
  if (const auto parts = source["sources"].members())
    return std::ranges::all_of(*parts, [](const auto& part) { return has_only_streams(part.second); });
  return source["kind"].text() == "stream" ||
         (!source["source"].is_null() && has_only_streams(source["source"]));
}

/// Throws BadSpec if an option differs from its default, and a stream inside the source has overruled it.
void check_settings_apply(const StreamSettings& settings, const proto::Document& source,
                          const proto::StreamShape& shape) {
  const auto refuse = [](bool overruled, std::string_view option) {
    if (!overruled) return;
    throw proto::BadSpec(
        proto::concat("stream: ", option,
                      " would have no effect, because a stream inside its source has options of "
                      "its own: set it on that stream"));
  };
  const StreamSettings defaults;
  refuse(settings.lanes != defaults.lanes && settings.lanes != shape.lanes, "lanes");
  refuse(settings.buffer != defaults.buffer && has_only_streams(source), "buffer");
  refuse(!settings.repeat && shape.endless, "repeat=False");
}

std::unique_ptr<StreamSource> open_with_own_settings(const proto::Arguments& arguments,
                                                     const StreamSettings& /*outer*/, Reporter& reporter) {
  const StreamSettings settings{static_cast<std::uint32_t>(arguments.integer("lanes")),
                                arguments.bytes("buffer"), arguments.flag("repeat")};
  const proto::Document source = inner_source_options(arguments);
  std::unique_ptr<StreamSource> stream = open_as_stream(source, settings, reporter);
  check_settings_apply(settings, source, stream->info().stream.value());
  return stream;
}

}  // namespace

SourceDefinition define_stream() {
  const StreamSettings defaults;
  return {.schema = {"stream",
                     "Reads a source in sequence, with no index, and shuffles within a buffer.",
                     {Parameter::structure("source"),
                      Parameter::integer("lanes", 1, kMostLanes).by_default(std::int64_t{defaults.lanes}),
                      Parameter::structure("buffer").by_default("1GiB"),
                      Parameter::flag("repeat").by_default(defaults.repeat)}},
          .open = [](const proto::Arguments& arguments, Reporter& reporter) -> std::unique_ptr<Source> {
            return open_with_own_settings(arguments, {}, reporter);
          },
          .open_stream = open_with_own_settings};
}

}  // namespace stoker::daemon

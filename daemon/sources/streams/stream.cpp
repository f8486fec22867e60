#include "daemon/sources/definition.hpp"
#include "daemon/sources/streams/stream_source.hpp"
#include "daemon/sources/subsets/subset.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// A rank runs a thread for each of its lanes that has a shard to itself.
constexpr std::int64_t kMostLanes = 1 << 16;

std::unique_ptr<StreamSource> open_with_own_settings(const proto::Arguments& arguments,
                                                     const StreamSettings& /*outer*/, Reporter& reporter) {
  const proto::Document given = arguments["buffer"];
  const auto buffer =
      proto::parse_bytes(given.integer() ? std::to_string(*given.integer()) : given.text().value_or(""));
  // A small number is far more likely to be meant as a count of samples.
  constexpr std::uint64_t kLeastNumber = std::uint64_t{1} << 20U;
  if (!buffer || (given.integer() && *buffer < kLeastNumber))
    arguments.refuse("buffer", R"(a size such as "1GiB", or a number of bytes from 1048576 up)");
  const StreamSettings settings{static_cast<std::uint32_t>(arguments.integer("lanes")), *buffer,
                                arguments.flag("repeat")};
  return open_as_stream(inner_source_options(arguments), settings, reporter);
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

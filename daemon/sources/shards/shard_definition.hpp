#pragma once

// What the file of a format of shards needs in order to define its source.

#include "daemon/sources/definition.hpp"
#include "daemon/sources/shards/sample_decoder.hpp"
#include "daemon/sources/shards/shard_source.hpp"
#include "daemon/sources/streams/scanned_format.hpp"

namespace stoker::daemon {

/// Serves as ShardFormat::make_decoder.
template <class Decoder>
std::unique_ptr<SampleDecoder> make_decoder(const proto::Arguments& arguments, ScannedSamples& samples,
                                            Reporter& reporter) {
  return std::make_unique<Decoder>(arguments, samples, reporter);
}

template <const ShardFormat& Format>
SourceDefinition define_shards(proto::Schema schema) {
  schema.parameters.push_back(Parameter::path_or_address("index").optional());
  return {.schema = std::move(schema),
          .open = [](const proto::Arguments& arguments,
                     Reporter& reporter) { return open_indexed_shards(Format, arguments, reporter); },
          .open_stream =
              [](const proto::Arguments& arguments, const StreamSettings& settings, Reporter& reporter) {
                return open_shard_stream(Format, arguments, settings, reporter);
              },
          .shard_format = &Format};
}

}  // namespace stoker::daemon

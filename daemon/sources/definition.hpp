#pragma once

// What the file of a source needs. Such a file defines `SourceDefinition define_NAME()`, and has one line in
// the table in source.cpp.

#include <memory>
#include <span>

#include "daemon/sources/source.hpp"
#include "proto/arguments.hpp"

namespace stoker::daemon {

using proto::Parameter;

struct ShardFormat;
class StreamSource;
struct StreamSettings;

struct SourceDefinition {
  proto::Schema schema;
  /// Checks whatever the schema cannot say about the options, and opens the dataset. Throws BadSpec.
  std::unique_ptr<Source> (*open)(const proto::Arguments& arguments, Reporter& reporter);
  /// Opens the dataset as a stream. Without this function, a stream reads it through `open`.
  std::unique_ptr<StreamSource> (*open_stream)(const proto::Arguments& arguments,
                                               const StreamSettings& settings, Reporter& reporter) = nullptr;
  const ShardFormat* shard_format = nullptr;  ///< It is null unless the source reads shards.
};

/// Returns the definition of the source that `{"kind": ..., ...}` describes. Throws BadSpec.
const SourceDefinition& definition_of(const proto::Document& options);

/// Returns every native source, in the order of their names.
std::span<const SourceDefinition> source_definitions();

}  // namespace stoker::daemon

#include "daemon/sources/source.hpp"

#include <array>

#include "daemon/sources/definition.hpp"

// The table of sources, in the order of their names. SOURCE(name) stands for define_name() in its file.
#define STOKER_SOURCES(SOURCE) \
  SOURCE(csv)                  \
  SOURCE(idx)                  \
  SOURCE(image_folder)         \
  SOURCE(libsvm)               \
  SOURCE(mix)                  \
  SOURCE(npy)                  \
  SOURCE(recordio)             \
  SOURCE(tfrecord)             \
  SOURCE(tokens)               \
  SOURCE(webdataset)

#define STOKER_DECLARE_SOURCE(name) SourceDefinition define_##name();
#define STOKER_DEFINE_SOURCE(name) define_##name(),

namespace stoker::daemon {

// NOLINTNEXTLINE(readability-redundant-declaration): a unity build may have seen the definitions.
STOKER_SOURCES(STOKER_DECLARE_SOURCE)

std::span<const SourceDefinition> source_definitions() {
  static const std::array definitions{STOKER_SOURCES(STOKER_DEFINE_SOURCE)};
  return definitions;
}

std::unique_ptr<Source> open_source(const proto::Document& options, Reporter& reporter) {
  const std::span<const SourceDefinition> all = source_definitions();
  std::vector<std::string_view> kinds;
  for (const SourceDefinition& each : all) kinds.push_back(each.schema.name);
  const SourceDefinition& chosen = all[proto::Arguments(options, "source").choice("kind", kinds)];
  return chosen.open(proto::Arguments(options, chosen.schema, "kind"), reporter);
}

}  // namespace stoker::daemon

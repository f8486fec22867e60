#include "daemon/sources/source.hpp"

#include <algorithm>
#include <array>

#include "daemon/sources/definition.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

// The table of sources, in the order of their names. SOURCE(name) stands for define_name() in its file.
#define STOKER_SOURCES(SOURCE) \
  SOURCE(arrow)                \
  SOURCE(blend)                \
  SOURCE(coco)                 \
  SOURCE(csv)                  \
  SOURCE(files)                \
  SOURCE(filter)               \
  SOURCE(idx)                  \
  SOURCE(image_folder)         \
  SOURCE(jsonl)                \
  SOURCE(libsvm)               \
  SOURCE(mix)                  \
  SOURCE(npy)                  \
  SOURCE(pack)                 \
  SOURCE(parquet)              \
  SOURCE(plugin)               \
  SOURCE(recordio)             \
  SOURCE(stream)               \
  SOURCE(subset)               \
  SOURCE(tfrecord)             \
  SOURCE(tokens)               \
  SOURCE(video_folder)         \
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

std::optional<std::int64_t> Source::label_of(const std::string& class_name) const {
  const std::vector<std::string>& classes = info().classes;
  const auto found = std::ranges::find(classes, class_name);
  return found == classes.end() ? std::nullopt : std::optional(found - classes.begin());
}

std::size_t find_field(const SourceInfo& info, std::string_view name, std::string_view subject) {
  std::vector<std::string_view> names;
  for (const proto::Field& field : info.fields) {
    if (field.name == name) return names.size();
    names.emplace_back(field.name);
  }
  throw proto::BadSpec(proto::concat(subject, ": ", info.origin, " has no field \"", name, "\"; name ",
                                     proto::alternatives(names)));
}

void warn_of_random_reads(const SourceInfo& info, std::string_view reader, Reporter& reporter) {
  if (info.blocks.limit_shuffle()) reporter.warn(proto::describe_random_reads(reader, info.origin));
}

const SourceDefinition& definition_of(const proto::Document& options) {
  const std::span<const SourceDefinition> all = source_definitions();
  std::vector<std::string_view> kinds;
  for (const SourceDefinition& each : all) kinds.push_back(each.schema.name);
  return all[proto::Arguments(options, "source").choice("kind", kinds)];
}

std::unique_ptr<Source> open_source(const proto::Document& options, Reporter& reporter) {
  const SourceDefinition& chosen = definition_of(options);
  std::unique_ptr<Source> source = chosen.open(proto::Arguments(options, chosen.schema, "kind"), reporter);
  reporter.opened_source(*source);
  return source;
}

}  // namespace stoker::daemon

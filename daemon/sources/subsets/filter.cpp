#include <algorithm>

#include "common/errors.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/streams/filtered_stream.hpp"
#include "daemon/sources/subsets/condition.hpp"
#include "daemon/sources/subsets/subset.hpp"
#include "proto/cause.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

/// Returns the ids of the samples for which all conditions hold. It reads only the fields that they name.
SampleIds matching_samples(Source& source, const std::vector<Condition>& conditions, Reporter& reporter) {
  std::vector<bool> wanted(source.info().fields.size());
  for (const Condition& condition : conditions) wanted[condition.field()] = true;
  std::vector<common::TensorView> sample(wanted.size());
  std::uint64_t unreadable = 0;
  std::string first_unreadable;
  const auto matches = [&](std::uint64_t id) {
    // The scan starts again if a file is touched meanwhile.
    if (id == 0) unreadable = 0;
    try {
      source.read_fields(id, wanted, sample);
    } catch (const common::BadSample& error) {
      if (unreadable++ == 0) {
        first_unreadable = concat(proto::describe_sample(static_cast<std::int64_t>(id), source.name(id)),
                                  ": ", error.what());
      }
      if (reporter.skips_bad_samples()) return false;
      throw BadSpec(concat("filter cannot test ", first_unreadable,
                           ". With on_error=\"skip\", the filter leaves such samples out"));
    }
    return std::ranges::all_of(conditions,
                               [&](const Condition& each) { return each.holds(sample[each.field()]); });
  };
  SampleIds ids = scan_samples(source, matches, "filtering", reporter);
  if (unreadable > 0) {
    reporter.warn(concat("filter cannot test ", unreadable, " of ", source.info().count,
                         " samples, and leaves those out. The first is ", first_unreadable));
  }
  return ids;
}

std::vector<proto::Document> entries_of_where(const proto::Arguments& arguments) {
  auto entries = arguments["where"].list();
  if (!entries) arguments.refuse("where", "a list of (field, operator, value)");
  return *std::move(entries);
}

std::unique_ptr<StreamSource> open_filter_as_stream(const proto::Arguments& arguments,
                                                    const StreamSettings& settings, Reporter& reporter) {
  const std::vector<proto::Document> entries = entries_of_where(arguments);
  return filter_stream(open_as_stream(inner_source_options(arguments), settings, reporter), entries);
}

std::unique_ptr<Source> open_filter(const proto::Arguments& arguments, Reporter& reporter) {
  const std::vector<proto::Document> entries = entries_of_where(arguments);
  std::unique_ptr<Source> whole = open_source(inner_source_options(arguments), reporter);
  if (whole->info().stream)
    return filter_stream(std::unique_ptr<StreamSource>(static_cast<StreamSource*>(whole.release())), entries);
  std::vector<Condition> conditions;
  conditions.reserve(entries.size());
  for (const proto::Document& entry : entries) conditions.emplace_back(entry, *whole);
  SampleIds ids = matching_samples(*whole, conditions, reporter);
  if (ids.empty()) {
    throw BadSpec(concat("filter: none of the ", whole->info().count, " samples of ", whole->info().origin,
                         " meets ", arguments["where"].dump().substr(0, 200)));
  }
  return make_subset(std::move(whole), std::move(ids));
}

}  // namespace

SourceDefinition define_filter() {
  return {.schema = {"filter",
                     "Takes the samples of a source whose fields meet all the given conditions.",
                     {Parameter::structure("source"), Parameter::structure("where")}},
          .open = open_filter,
          .open_stream = open_filter_as_stream};
}

}  // namespace stoker::daemon

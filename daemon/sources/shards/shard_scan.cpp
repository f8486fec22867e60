#include "daemon/sources/shards/shard_scan.hpp"

#include <utility>

#include "daemon/sources/files/data_file.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

void ShardScan::refuse_if_mistaken(std::string_view what) {
  std::optional<std::string_view> found = describe_mistaken_file(view(0, kShardStartSize));
  if (found && found->starts_with("a tar archive")) found = "a tar archive: read it with webdataset";
  if (found) throw proto::BadSpec(proto::concat(path(), " is not ", what, " but ", *found));
}

std::uint32_t ShardScan::part_number(std::string_view name) {
  const std::uint32_t number = parts_.number_of(name, path());
  last_holders_.resize(parts().size(), UINT64_MAX);
  return number;
}

void ShardScan::count(std::uint32_t part, const Values& values) {
  if (std::exchange(last_holders_[part], added_) != added_)
    parts_.tally(part).add({1, values.kinds, values.min_values, values.max_values});
}

void ShardScan::add(std::uint64_t offset, std::uint32_t size, std::string_view note) {
  ++added_;
  on_sample(offset, size, note);
}

}  // namespace stoker::daemon

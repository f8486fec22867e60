#include "daemon/sources/shards/part_list.hpp"

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

std::uint32_t PartList::number_of(std::string_view name, const std::string& path) {
  auto found = numbers_.find(name);
  if (found == numbers_.end()) {
    if (parts_.size() == kMaxParts) {
      throw proto::BadSpec(proto::concat("\"", name, "\" in ", path, " makes more than the limit of ",
                                         kMaxParts, " different names for fields"));
    }
    found = numbers_.emplace(name, parts_.size()).first;
    parts_.push_back({std::string(name)});
  }
  return found->second;
}

}  // namespace stoker::daemon

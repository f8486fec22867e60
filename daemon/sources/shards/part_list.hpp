#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/shards/shard_format.hpp"

namespace stoker::daemon {

inline constexpr std::size_t kMaxParts = 4096;

/// Numbers the parts of samples in the order in which they are first named.
class PartList {
 public:
  /// Adds the part if it is new. If that makes too many, it throws BadSpec, which names the shard `path`.
  std::uint32_t number_of(std::string_view name, const std::string& path);
  SamplePart::Tally& tally(std::uint32_t part) { return parts_[part].tally; }
  /// Returns the parts in the order of their numbers.
  [[nodiscard]] const std::vector<SamplePart>& all() const { return parts_; }

 private:
  std::vector<SamplePart> parts_;
  std::map<std::string, std::uint32_t, std::less<>> numbers_;
};

}  // namespace stoker::daemon

#pragma once

// A value is a range of a shard that an index has one checksum for: a record, or a tar member together with
// its header.

#include <cstdint>

#include "daemon/sources/shards/tar_scan.hpp"

namespace stoker::daemon {

struct ShardRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  [[nodiscard]] bool contains(const ShardRange& other) const {
    return other.offset >= offset && other.size <= size && other.offset - offset <= size - other.size;
  }
};

/// Returns the value of a member. One that cannot be read has only its header.
inline ShardRange value_of(const TarMember& member) {
  constexpr std::uint64_t kHeaderSize = 512;
  return {member.offset - kHeaderSize, kHeaderSize + (member.size <= kLargestValue ? member.size : 0)};
}

inline std::uint32_t count_values(const ShardFormat& format, const ShardSample& sample) {
  if (sample.damaged()) return 0;
  return format.has_members ? sample.size : 1;
}

inline ShardRange value_of(const ShardFormat& format, const ShardSample& sample, std::size_t number) {
  if (!format.has_members) return {sample.offset, sample.size};
  return value_of(value_at<TarMember>(sample.note, number * sizeof(TarMember)));
}

}  // namespace stoker::daemon

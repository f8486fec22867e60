#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "common/fd.hpp"
#include "proto/ring_layout.hpp"

namespace stoker::common {

/// A part of a segment that is mapped for reading and writing. It stays mapped while any copy of this object
/// lives.
struct Mapping {
  std::shared_ptr<std::byte> data;
  proto::Extent extent;

  [[nodiscard]] std::span<std::byte> bytes() const { return {data.get(), extent.bytes}; }
};

/// Shared memory that has no name, so the kernel frees it when the last process closes and unmaps it.
class Segment {
 public:
  explicit Segment(Fd file) : file_(std::move(file)) {}

  /// Makes an empty segment. It is POSIX shared memory if /dev/shm has enough space for `expected_bytes`, and
  /// otherwise a memfd.
  static Segment create(std::uint64_t expected_bytes);

  /// Throws OutOfMemory unless that much more memory is available.
  static void check_available(std::uint64_t bytes);
  /// Backs the extent with memory, so that touching it cannot raise SIGBUS. Throws OutOfMemory.
  void reserve(const proto::Extent& extent) const;
  /// Frees the extent's memory. The extent must not be touched again.
  void release(const proto::Extent& extent) const;
  /// Maps the extent. `populate` takes all the page faults at once, which is cheaper if every page will be
  /// written. Throws BadMessage if the extent lies outside the segment.
  [[nodiscard]] Mapping map(const proto::Extent& extent, bool populate) const;

  [[nodiscard]] std::uint64_t resident_bytes() const;
  [[nodiscard]] int fd() const { return file_.get(); }

 private:
  Fd file_;
};

}  // namespace stoker::common

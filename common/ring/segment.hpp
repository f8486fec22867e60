#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "common/fd.hpp"
#include "proto/ring_layout.hpp"

namespace stoker::common {

/// Part of a segment, mapped for reading and writing. It stays mapped while any copy of it lives.
struct Mapping {
  std::shared_ptr<std::byte> data;
  proto::Extent extent;

  [[nodiscard]] std::span<std::byte> bytes() const { return {data.get(), extent.bytes}; }
};

/// Shared memory that has no name, so it goes when the last process that holds it does.
class Segment {
 public:
  explicit Segment(Fd file) : file_(std::move(file)) {}

  /// An empty segment: POSIX shared memory where /dev/shm has `room`, and otherwise a memfd.
  static Segment create(std::uint64_t room);

  /// Throws OutOfMemory, with figures, unless that much more memory can be had.
  static void check_room(std::uint64_t bytes);
  /// Backs the extent with memory, so that touching it cannot raise SIGBUS. Throws OutOfMemory.
  void reserve(const proto::Extent& extent) const;
  /// Gives the extent's memory back. It must not be touched again.
  void release(const proto::Extent& extent) const;
  /// `populate` pays for all the page faults at once, which is cheaper if every page will be written.
  /// Throws BadMessage if the extent lies outside the segment.
  [[nodiscard]] Mapping map(const proto::Extent& extent, bool populate) const;

  [[nodiscard]] std::uint64_t resident_bytes() const;
  [[nodiscard]] int fd() const { return file_.get(); }

 private:
  Fd file_;
};

}  // namespace stoker::common

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <span>

namespace stoker::daemon {

/// Presents bytes that it does not own as a file, for a library that reads and seeks through callbacks.
struct MemoryFile {
  std::span<const std::uint8_t> bytes;
  std::uint64_t position = 0;  ///< The position may be past the end.
  bool overrun = false;        ///< Whether a read has asked for more bytes than were left.

  /// Returns how many bytes it read.
  std::size_t read(void* out, std::size_t wanted) {
    const auto rest = bytes.subspan(std::min<std::uint64_t>(position, bytes.size()));
    const std::size_t count = std::min(wanted, rest.size());
    std::copy_n(rest.begin(), count, static_cast<std::uint8_t*>(out));
    position += count;
    overrun |= count < wanted;
    return count;
  }

  /// Works like lseek. A negative offset is given in two's complement.
  std::uint64_t seek(std::uint64_t offset, int whence) {
    if (whence == SEEK_CUR) offset += position;
    if (whence == SEEK_END) offset += bytes.size();
    return position = offset;
  }

  static MemoryFile& of(void* handle) { return *static_cast<MemoryFile*>(handle); }
};

}  // namespace stoker::daemon

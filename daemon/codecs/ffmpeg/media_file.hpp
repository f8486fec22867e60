#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "common/fd.hpp"
#include "daemon/codecs/memory_file.hpp"

namespace stoker::daemon::ffmpeg {

/// The only thing that FFmpeg may read: an open file, or else bytes in memory, which it does not own.
struct MediaFile {
  common::Fd fd{};
  std::span<const std::uint8_t> bytes{};
  std::int64_t size = 0;

  static MediaFile in_memory(std::span<const std::uint8_t> bytes) { return {{}, bytes, std::ssize(bytes)}; }

  /// Returns how many bytes it read, which is less than asked for only at the end, or -1 with errno set.
  [[nodiscard]] std::ptrdiff_t read(std::int64_t offset, std::span<char> out) const {
    if (fd) return common::read_fully(fd.get(), offset, out);
    return static_cast<std::ptrdiff_t>(
        MemoryFile{bytes, static_cast<std::uint64_t>(offset)}.read(out.data(), out.size()));
  }

  /// Returns as many of `count` bytes as can be read.
  [[nodiscard]] std::string excerpt(std::int64_t offset, std::size_t count) const {
    std::string part(count, '\0');
    part.resize(std::max<std::ptrdiff_t>(read(offset, part), 0));
    return part;
  }
};

}  // namespace stoker::daemon::ffmpeg

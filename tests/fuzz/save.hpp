#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <string>
#include <string_view>

#include "common/errors.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz {

/// Writes a file, replacing any earlier one of that name, and returns its path.
inline std::string save(const std::string& name, std::string_view bytes) {
  static const test::TempDir folder;
  std::string path = folder / name;
  // ext4 would flush a file that is truncated and written again.
  ::unlink(path.c_str());
  test::write_file(path, bytes);
  // A source waits for a recently written file to stop changing, so the file is made to look old.
  const std::array<timespec, 2> long_ago{};
  STOKER_CHECK(::utimensat(AT_FDCWD, path.c_str(), long_ago.data(), 0) == 0);
  return path;
}

}  // namespace stoker::fuzz

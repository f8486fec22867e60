#include "daemon/cache/directory.hpp"

#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <iomanip>

#include "common/cache_files.hpp"
#include "common/paths.hpp"
#include "daemon/cache/hash.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

namespace fs = std::filesystem;

fs::path cache_path(std::string_view kind, std::string_view source) {
  return common::cache_directory() /
         proto::concat(kind, "-", std::hex, std::setw(16), std::setfill('0'), hash(source));
}

bool make_private_directory(const fs::path& directory) {
  const auto make = [&] { return ::mkdir(directory.c_str(), 0700) == 0 || errno == EEXIST; };
  if (make()) return true;
  return errno == ENOENT && directory.has_relative_path() &&
         make_private_directory(directory.parent_path()) && make();
}

bool make_room(const fs::path& path, std::uint64_t bytes, std::uint64_t limit) {
  std::vector<common::CacheFile> others = common::list_cache_files();
  std::erase_if(others,
                [&](const auto& file) { return file.path == path || file.kind == common::kDecodedKind; });
  std::uint64_t total = bytes;
  std::uint64_t idle = 0;
  for (const common::CacheFile& file : others) {
    total += file.bytes;
    idle += file.in_use ? 0 : file.bytes;
  }
  if (total - idle > limit) return false;
  for (const common::CacheFile& file : others) {
    if (total > limit && !file.in_use && common::remove_cache_file(file)) total -= file.bytes;
  }
  return total <= limit;
}

std::uint64_t spare_disk(int fd) {
  struct statvfs disk {};
  if (::fstatvfs(fd, &disk) != 0 || disk.f_blocks == 0) return UINT64_MAX;
  const std::uint64_t free = disk.f_bavail * disk.f_frsize;
  return free - std::min({free, std::uint64_t{disk.f_blocks} * disk.f_frsize / 20, std::uint64_t{4} << 30U});
}

bool cache_is_remote() {
  // These are the magic numbers of NFS, three variants of SMB, Ceph, Lustre, GPFS, BeeGFS, AFS, 9P, WekaFS
  // and FUSE.
  constexpr std::array<std::uint32_t, 12> kRemote{0x6969,     0x517b,     0xff534d42, 0xfe534d42,
                                                  0x00c36400, 0x0bd00bd0, 0x47504653, 0x19830326,
                                                  0x5346414f, 0x01021997, 0x18031977, 0x65735546};
  struct statfs disk {};
  fs::path path = fs::absolute(common::cache_directory());
  while (::statfs(path.c_str(), &disk) != 0 && path.has_relative_path()) path = path.parent_path();
  return std::ranges::find(kRemote, static_cast<std::uint32_t>(disk.f_type)) != kRemote.end();
}

}  // namespace stoker::daemon

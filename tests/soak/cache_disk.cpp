#include "tests/soak/cache_disk.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <fstream>

#include "proto/text.hpp"

namespace stoker::soak {
namespace {

namespace fs = std::filesystem;

bool enter_mount_namespace() {
  const std::string user = proto::concat(::getuid(), " ", ::getuid(), " 1");
  const std::string group = proto::concat(::getgid(), " ", ::getgid(), " 1");
  if (::unshare(CLONE_NEWNS) != 0) {
    if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
    std::ofstream("/proc/self/uid_map") << user;
    std::ofstream("/proc/self/setgroups") << "deny";
    std::ofstream("/proc/self/gid_map") << group;
  }
  return ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
}

bool mount_disk(const fs::path& root) {
  fs::create_directories(root);
  return enter_mount_namespace() && ::mount("tmpfs", root.c_str(), "tmpfs", 0, "size=48m") == 0;
}

}  // namespace

CacheDisk::CacheDisk(const test::Sandbox& sandbox)
    : root_(sandbox / "disk"),
      is_mounted_(mount_disk(root_)),
      cache_directory_("STOKER_CACHE_DIR", root_ / "cache") {}

CacheDisk::~CacheDisk() {
  if (is_mounted_) ::umount2(root_.c_str(), MNT_DETACH);
}

void CacheDisk::clear() const {
  // A directory is not removed if a file is made in it meanwhile, as would happen to a user's `rm -r`.
  std::error_code ignored;
  fs::remove_all(root_ / "cache", ignored);
  fs::remove(root_ / "ballast");
}

void CacheDisk::fill() const {
  const common::Fd ballast(::open((root_ / "ballast").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  for (off_t step = 16 << 20; step >= 4096; step /= 8) {
    while (::fallocate(ballast.get(), 0, ::lseek(ballast.get(), 0, SEEK_END), step) == 0) continue;
  }
}

}  // namespace stoker::soak

#include "common/paths.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstdlib>

#include "proto/text.hpp"
#include "proto/version.hpp"

namespace stoker::common {
namespace {

namespace fs = std::filesystem;
using proto::concat;

fs::path temporary_directory() { return concat("/tmp/stoker-", ::geteuid()); }

/// Returns the default directory for sockets. XDG_RUNTIME_DIR is checked first, because under Slurm and su it
/// can name a directory that is missing or belongs to another user.
fs::path runtime_directory() {
  const auto runtime = environment("XDG_RUNTIME_DIR");
  struct stat info {};
  const bool usable = runtime && ::stat(runtime->c_str(), &info) == 0 && info.st_uid == ::geteuid();
  return usable ? fs::path(*runtime) / "stoker" : temporary_directory();
}

ino_t inode(const char* path) {
  struct stat info {};
  return ::stat(path, &info) == 0 ? info.st_ino : 0;
}

}  // namespace

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

fs::path socket_path() {
  if (const auto chosen = environment("STOKER_SOCKET")) return fs::absolute(*chosen);
  utsname system{};
  ::uname(&system);
  const std::string host = std::string(system.nodename).substr(0, 40);
  const auto job = environment("SLURM_JOB_ID");
  return runtime_directory() / concat("v", proto::kProtocolVersion, "-", host, job ? "-job" + *job : "", "-",
                                      std::hex, inode("/proc/self/ns/pid"), "-", inode("/proc/self/ns/mnt"),
                                      ".sock");
}

std::set<fs::path> all_socket_paths() {
  std::set<fs::path> directories{socket_path().parent_path()};
  if (!environment("STOKER_SOCKET"))
    directories.insert({temporary_directory(), concat("/run/user/", ::geteuid(), "/stoker")});
  // The usual path is always listed, since its daemon may still run after its files have been deleted.
  std::set<fs::path> sockets{socket_path()};
  for (const fs::path& directory : directories) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(directory, ignored)) {
      // The directory may hold other programs' sockets too. A daemon's socket has a lock file beside it.
      struct stat info {};
      const bool ours =
          ::stat(entry.path().c_str(), &info) == 0 && S_ISSOCK(info.st_mode) && info.st_uid == ::geteuid();
      if (ours && fs::exists(entry.path().string() + ".lock", ignored)) sockets.insert(entry.path());
    }
  }
  return sockets;
}

fs::path cache_directory() {
  if (const auto chosen = environment("STOKER_CACHE_DIR")) return fs::absolute(*chosen);
  if (const auto cache = environment("XDG_CACHE_HOME")) return fs::absolute(*cache) / "stoker";
  if (const auto home = environment("HOME")) return fs::absolute(*home) / ".cache" / "stoker";
  return temporary_directory() / "cache";
}

}  // namespace stoker::common

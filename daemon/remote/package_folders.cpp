#include "daemon/remote/package_folders.hpp"

#include <dlfcn.h>

namespace stoker::daemon {

std::vector<std::filesystem::path> package_folders() {
  namespace fs = std::filesystem;
  std::error_code ignored;
  Dl_info self{};
  ::dladdr(reinterpret_cast<void*>(&package_folders), &self);
  std::vector folders{fs::path(self.dli_fname != nullptr ? self.dli_fname : "").parent_path(),
                      fs::read_symlink("/proc/self/exe", ignored).parent_path().parent_path()};
  std::erase_if(folders, [](const fs::path& folder) { return !folder.is_absolute(); });
  return folders;
}

}  // namespace stoker::daemon

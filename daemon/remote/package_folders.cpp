#include "daemon/remote/package_folders.hpp"

#include <dlfcn.h>
#include <unistd.h>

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

std::vector<std::string> python_candidates() {
  std::vector<std::string> pythons;
  for (const std::filesystem::path& package : package_folders()) {
    // The package is PREFIX/lib/pythonX.Y/site-packages/stoker.
    const std::filesystem::path library = package.parent_path().parent_path();
    const std::filesystem::path python = library.parent_path().parent_path() / "bin" / library.filename();
    if (library.filename().string().starts_with("python") && ::access(python.c_str(), X_OK) == 0)
      pythons.push_back(python);
  }
  pythons.emplace_back("python3");
  return pythons;
}

}  // namespace stoker::daemon

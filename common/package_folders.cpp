#include "common/package_folders.hpp"

#include <dlfcn.h>
#include <unistd.h>

namespace stoker::common {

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

std::vector<std::filesystem::path> python_libraries() {
  std::vector<std::filesystem::path> libraries;
  for (const std::filesystem::path& package : package_folders()) {
    // The package is PREFIX/lib/pythonX.Y/site-packages/stoker.
    const std::filesystem::path library = package.parent_path().parent_path();
    if (library.filename().string().starts_with("python")) libraries.push_back(library);
  }
  return libraries;
}

std::vector<std::string> python_candidates() {
  std::vector<std::string> pythons;
  for (const std::filesystem::path& library : python_libraries()) {
    const std::filesystem::path python = library.parent_path().parent_path() / "bin" / library.filename();
    if (::access(python.c_str(), X_OK) == 0) pythons.push_back(python);
  }
  pythons.emplace_back("python3");
  return pythons;
}

}  // namespace stoker::common

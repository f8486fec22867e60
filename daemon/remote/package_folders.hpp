#pragma once

#include <filesystem>
#include <vector>

namespace stoker::daemon {

/// Returns the folders that may be the Python package's. In the package, this code runs either in an
/// extension module or in bin/stokerd.
std::vector<std::filesystem::path> package_folders();

/// Returns the interpreter of the environment that the Python package is installed in, if there is one, and
/// then the one on the PATH.
std::vector<std::string> python_candidates();

}  // namespace stoker::daemon

#pragma once

#include <filesystem>
#include <vector>

namespace stoker::common {

/// Returns the folders that may be the Python package's. In the package, this code runs either in an
/// extension module or in bin/stokerd.
std::vector<std::filesystem::path> package_folders();

/// Returns PREFIX/lib/pythonX.Y of the environment that the Python package is installed in, if there is one.
std::vector<std::filesystem::path> python_libraries();

/// Returns the interpreter of the environment that the Python package is installed in, if there is one, and
/// then the one on the PATH.
std::vector<std::string> python_candidates();

}  // namespace stoker::common

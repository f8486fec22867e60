#include "daemon/sources/folders/path_list.hpp"

#include <algorithm>

namespace stoker::daemon {

void PathList::add(std::string_view path) {
  const std::string_view in_folder = path.substr(0, path.rfind('/') + 1);
  auto known = folder_numbers_.find(in_folder);
  if (known == folder_numbers_.end()) {
    known = folder_numbers_.emplace(in_folder, folders_.size()).first;
    folders_.emplace_back(in_folder);
  }
  path.remove_prefix(in_folder.size());
  files_.push_back({names_.size(), static_cast<std::uint32_t>(path.size()), known->second});
  names_ += path;
}

void PathList::select(std::span<const std::size_t> positions) {
  std::vector<File> chosen(positions.size());
  std::ranges::transform(positions, chosen.begin(), [&](std::size_t file) { return files_[file]; });
  files_ = std::move(chosen);
}

std::string_view PathList::common_folder() const {
  std::string_view common = files_.empty() ? "" : folder(0);
  for (std::size_t file = 1; file < files_.size(); ++file)
    common = {common.begin(), std::ranges::mismatch(common, folder(file)).in1};
  return common.substr(0, common.rfind('/') + 1);
}

}  // namespace stoker::daemon

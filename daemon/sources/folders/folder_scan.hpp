#pragma once

#include <cstdint>
#include <string>

#include "daemon/cache/cache.hpp"
#include "daemon/sources/folders/folder_index.hpp"
#include "proto/file_names.hpp"

namespace stoker::daemon {

enum class FolderLayout : std::uint8_t {
  image_classes,  ///< The files are the images in the root's subfolders, each of which is a class.
  video_classes,
  all_files,  ///< The files are all that are not hidden, at any depth. They form one class with no name.
};

inline const proto::MediaKind& media_of(FolderLayout layout) {
  return layout == FolderLayout::video_classes ? proto::kVideos : proto::kImages;
}

/// Lists the files under `root` in torchvision's order, and writes their FolderIndex. Throws BadSpec where a
/// folder cannot be listed.
void scan_folder(const std::string& root, const Append& append, Reporter& reporter,
                 FolderLayout layout = FolderLayout::image_classes);

struct MappedFolderIndex {
  MappedFile mapping;  ///< It owns the bytes that `index` points into.
  FolderIndex index;
};

/// Returns the folder's index from the cache directory, after a scan if that is out of date. Throws BadSpec.
MappedFolderIndex open_folder_index(const std::string& root, FolderLayout layout, Reporter& reporter);

}  // namespace stoker::daemon

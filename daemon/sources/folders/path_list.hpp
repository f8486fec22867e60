#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::daemon {

/// A list of paths that stores each folder once. A file takes 16 bytes and its name.
class PathList {
 public:
  void add(std::string_view path);
  /// Keeps only the files at these positions, in this order.
  void select(std::span<const std::size_t> positions);

  [[nodiscard]] std::size_t size() const { return files_.size(); }
  /// Each folder ends in a slash, unless it is empty. After select(), some may have no file.
  [[nodiscard]] const std::vector<std::string>& folders() const { return folders_; }
  [[nodiscard]] std::uint32_t folder_number(std::size_t file) const { return files_[file].folder; }
  [[nodiscard]] std::string_view folder(std::size_t file) const { return folders_[folder_number(file)]; }
  [[nodiscard]] std::string_view name(std::size_t file) const {
    return {names_.data() + files_[file].name_offset, files_[file].name_size};
  }
  [[nodiscard]] std::string path(std::size_t file) const {
    return std::string(folder(file)).append(name(file));
  }
  /// Returns the deepest folder that holds all the files, at some depth.
  [[nodiscard]] std::string_view common_folder() const;

 private:
  struct File {
    std::uint64_t name_offset;
    std::uint32_t name_size;
    std::uint32_t folder;
  };

  std::vector<std::string> folders_;
  std::map<std::string, std::uint32_t, std::less<>> folder_numbers_;
  std::vector<File> files_;
  std::string names_;
};

}  // namespace stoker::daemon

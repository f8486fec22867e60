#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "daemon/cache/stamp.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// A view of the cached list of a folder's files. That holds a header, then arrays of the folders, classes
/// and files, and then the text that they point into. It has no labels, so it serves any `classes` option.
class FolderIndex {
 public:
  /// Raise this with any change to the layout, to which files are samples, or to their order.
  static constexpr std::uint64_t kVersion = 2;

  struct Text {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };
  struct Header {
    std::uint64_t folders = 0;
    std::uint64_t classes = 0;
    std::uint64_t files = 0;
    std::uint64_t loose_files = 0;  ///< The images or videos beside the class folders, which are not samples.
    std::uint64_t paths_hash = 0;   ///< The hash of the samples' relative paths, in order.
    /// The files in class folders that are not samples because of their names.
    std::uint64_t overlooked_files = 0;
    Text first_overlooked_file{};  ///< The relative path of the first of those.
  };
  /// A directory that was listed, or a broken link that may later lead to one.
  struct Folder {
    Stamp stamp;
    Text path;  ///< The path is relative, and empty for the root.
  };
  struct Class {
    Text name;
    std::uint64_t files = 0;
  };
  struct File {
    Text name;
    std::uint32_t folder = 0;
    std::uint32_t class_index = 0;
  };

  /// Returns nothing unless every count, offset and index in the payload is in range. `payload` must be
  /// aligned to 8 bytes.
  static std::optional<FolderIndex> parse(std::string_view payload);

  /// Returns whether every folder under `root` is unchanged since it was listed.
  [[nodiscard]] bool up_to_date(const std::string& root, Reporter& reporter) const;

  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] std::span<const Class> classes() const { return classes_; }
  [[nodiscard]] std::span<const File> files() const { return files_; }
  [[nodiscard]] std::string_view text(Text part) const { return text_.substr(part.offset, part.size); }
  /// Appends the file's relative path.
  void append_path(const File& file, std::string& path) const;

 private:
  Header header_;
  std::span<const Folder> folders_;
  std::span<const Class> classes_;
  std::span<const File> files_;
  std::string_view text_;
};

}  // namespace stoker::daemon

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "daemon/cache/stamp.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// A view of the list of a folder's images, as the cache holds it: a header, then the folders, classes and
/// files as arrays, then the text that they point into. It has no labels, so it serves any `classes` option.
class FolderIndex {
 public:
  /// Raise it with any change to the layout, to which files are samples, or to their order.
  static constexpr std::uint64_t kVersion = 2;

  struct Text {
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
  };
  struct Header {
    std::uint64_t folders = 0;
    std::uint64_t classes = 0;
    std::uint64_t files = 0;
    std::uint64_t loose_images = 0;  ///< Those beside the class folders, which are not samples.
    std::uint64_t paths_hash = 0;    ///< Of the samples' relative paths, in order.
    std::uint64_t overlooked_images =
        0;                          ///< Those in class folders whose names keep them from being samples.
    Text first_overlooked_image{};  ///< Its relative path.
  };
  /// A directory that was listed, or a broken link that may come to lead to one.
  struct Folder {
    Stamp stamp;
    Text path;  ///< Relative, and empty for the root.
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

  /// Gives nothing unless every count, offset and index in it is in range. `payload` is 8-byte aligned.
  static std::optional<FolderIndex> parse(std::string_view payload);

  /// Whether every folder under `root` is as it was when it was listed.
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

#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>

namespace stoker::proto {

/// These are torchvision's extensions, so that the same files are samples.
inline constexpr std::array<std::string_view, 9> kImageExtensions{".jpg", ".jpeg", ".png",  ".ppm", ".bmp",
                                                                  ".pgm", ".tif",  ".tiff", ".webp"};
/// These are the extensions of images that torchvision does not list. Not all of their formats can be
/// decoded.
inline constexpr std::array<std::string_view, 10> kOtherImageExtensions{
    ".gif", ".jfif", ".jpe", ".pbm", ".pnm", ".avif", ".heic", ".heif", ".jp2", ".jxl"};

inline constexpr std::array<std::string_view, 16> kVideoExtensions{
    ".mp4",  ".m4v", ".mov", ".3gp",  ".mkv", ".webm", ".avi", ".mpg",
    ".mpeg", ".ts",  ".mts", ".m2ts", ".flv", ".wmv",  ".asf", ".ogv"};
inline constexpr std::array<std::string_view, 12> kOtherVideoExtensions{
    ".gif", ".qt", ".f4v", ".3g2", ".vob", ".mxf", ".rm", ".rmvb", ".y4m", ".ivf", ".h264", ".hevc"};

/// The name may be in upper or lower case. The extensions must be in lower case, and start with a dot.
bool has_extension_among(std::string_view name, std::span<const std::string_view> extensions);

/// A kind of file that a folder of classes can have for its samples.
struct MediaKind {
  std::string_view noun;  ///< It is also the name of the samples' field.
  std::span<const std::string_view> extensions;
  std::span<const std::string_view> other_extensions;  ///< Files with these are of the kind, but no samples.

  [[nodiscard]] bool is_sample(std::string_view name) const { return has_extension_among(name, extensions); }
};

inline constexpr MediaKind kImages{"image", kImageExtensions, kOtherImageExtensions};
inline constexpr MediaKind kVideos{"video", kVideoExtensions, kOtherVideoExtensions};

/// Returns whether a file or folder of this name is hidden, like the metadata that desktops and notebooks
/// add.
inline bool is_hidden(std::string_view name) { return name.starts_with('.') || name == "__MACOSX"; }

/// Returns the kind of source that reads a file of this name, such as "webdataset" for "train.tar.gz".
/// Returns nothing for a name that does not show its format.
std::optional<std::string_view> source_for_name(const std::filesystem::path& file);

}  // namespace stoker::proto

#pragma once

#include <array>
#include <string>
#include <string_view>

namespace stoker::daemon {

/// These are torchvision's extensions, so that the same files are samples.
inline constexpr std::array<std::string_view, 9> kImageExtensions{".jpg", ".jpeg", ".png",  ".ppm", ".bmp",
                                                                  ".pgm", ".tif",  ".tiff", ".webp"};

/// The extension may be in upper or lower case.
bool has_image_extension(std::string_view name);

/// Returns whether a file that an image folder leaves out was probably meant as a sample. That is so if its
/// name is hidden, or has an image extension that torchvision does not list.
bool is_overlooked_image(std::string_view name);

/// Returns whether a file or folder of this name is hidden, like the metadata that desktops and notebooks
/// add.
bool is_hidden(std::string_view name);

/// Compares file names as Python does: by code point, with each byte that is invalid in UTF-8 taken as U+DC00
/// plus its value.
bool python_less(std::string_view left, std::string_view right);

/// Joins the parts with one slash, or with none if either is empty.
std::string join_path(std::string_view folder, std::string_view name);

}  // namespace stoker::daemon

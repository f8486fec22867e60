#pragma once

#include <array>
#include <string>
#include <string_view>

namespace stoker::daemon {

/// The same as torchvision's, so that the same files are samples.
inline constexpr std::array<std::string_view, 9> kImageExtensions{".jpg", ".jpeg", ".png",  ".ppm", ".bmp",
                                                                  ".pgm", ".tif",  ".tiff", ".webp"};

/// In any case.
bool has_image_extension(std::string_view name);

/// Whether a file that is no sample of an image folder is likely to have been meant as one: its name is
/// hidden, or has the extension of an image that torchvision does not list.
bool is_overlooked_image(std::string_view name);

/// Whether a file or folder of this name is litter from a desktop or a notebook, and no part of a dataset.
bool is_hidden(std::string_view name);

/// The order in which Python sorts file names: by code point, with each byte that is not valid UTF-8 taken
/// as U+DC00 plus its value.
bool python_less(std::string_view left, std::string_view right);

/// With one slash between them, or none where either is empty.
std::string join_path(std::string_view folder, std::string_view name);

}  // namespace stoker::daemon

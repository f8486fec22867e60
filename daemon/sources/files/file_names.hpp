#pragma once

#include <string>
#include <string_view>

namespace stoker::daemon {

/// Returns whether a file that an image folder leaves out was probably meant as a sample. That is so if its
/// name is hidden, or has an image extension that torchvision does not list.
bool is_overlooked_image(std::string_view name);

/// Compares file names as Python does: by code point, with each byte that is invalid in UTF-8 taken as U+DC00
/// plus its value.
bool python_less(std::string_view left, std::string_view right);

/// Joins the parts with one slash, or with none if either is empty.
std::string join_path(std::string_view folder, std::string_view name);

}  // namespace stoker::daemon

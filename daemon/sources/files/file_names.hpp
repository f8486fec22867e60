#pragma once

#include <string>
#include <string_view>

#include "proto/file_names.hpp"

namespace stoker::daemon {

/// Returns whether a file that a folder of classes leaves out was probably meant as a sample. That is so if
/// its name is hidden, or has one of the other extensions of its kind.
bool is_overlooked(std::string_view name, const proto::MediaKind& kind);

/// Compares file names as Python does: by code point, with each byte that is invalid in UTF-8 taken as U+DC00
/// plus its value.
bool python_less(std::string_view left, std::string_view right);

/// Joins the parts with one slash, or with none if either is empty.
std::string join_path(std::string_view folder, std::string_view name);

}  // namespace stoker::daemon

#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "daemon/sources/files/gzip.hpp"

namespace stoker::daemon {

/// Inflates the next bytes into the buffer, and returns the filled part, which is empty at the end. Throws
/// BadSpec if the file is damaged or cut short.
using Inflate = std::function<std::string_view(std::span<char> buffer)>;

/// Starts to inflate a gzip, zlib, bzip2, xz or zstd file. `compressed` must outlive the result. With `more`,
/// it is only the file's first piece, and whatever `more` throws is passed on. `path` is for error messages.
Inflate make_inflater(std::string_view compressed, const std::string& path, NextPiece more = {});

}  // namespace stoker::daemon

#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "proto/text.hpp"

namespace stoker::daemon {

/// Returns whether the file starts with `signature`, in which "?" matches any byte.
inline bool matches(std::string_view file, std::string_view signature) {
  return file.size() >= signature.size() &&
         std::equal(signature.begin(), signature.end(), file.begin(),
                    [](char wanted, char found) { return wanted == '?' || wanted == found; });
}

/// Describes a file that no decoder knows, in words that can follow "the file is".
inline std::string describe_unknown(std::string_view file) {
  if (file.empty()) return "empty";
  if (file.starts_with("version https://git-lfs")) return "a Git LFS pointer";
  const std::size_t first = file.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (first != std::string_view::npos && file[first] == '<') return "HTML or XML";
  return proto::concat("something that starts with \"", proto::printable(file.substr(0, 12)), "\"");
}

}  // namespace stoker::daemon

#include "daemon/sources/files/file_names.hpp"

#include <algorithm>

#include "proto/encoding.hpp"
#include "proto/file_names.hpp"

namespace stoker::daemon {
namespace {

/// Removes the first character from a name, and returns the code point that Python decodes it to.
char32_t take_python_code_point(std::string_view& name) {
  const proto::Character first = proto::take_character(name);
  return first.code.value_or(0xdc00U + static_cast<unsigned char>(first.bytes[0]));
}

}  // namespace

bool is_overlooked(std::string_view name, const proto::MediaKind& kind) {
  // macOS keeps the attributes of NAME in ._NAME.
  if (name.starts_with("._")) return false;
  return proto::has_extension_among(name, kind.other_extensions) ||
         (proto::is_hidden(name) && kind.is_sample(name));
}

bool python_less(std::string_view left, std::string_view right) {
  const auto [l, r] = std::mismatch(left.begin(), left.end(), right.begin(), right.end());
  if (l != left.end() && r != right.end() && proto::is_ascii(*l) && proto::is_ascii(*r)) return *l < *r;
  // A character starts after any ASCII byte, so decoding can begin after the last one that the names share.
  const auto shared =
      std::find_if(std::reverse_iterator(l), left.rend(), proto::is_ascii).base() - left.begin();
  left.remove_prefix(shared);
  right.remove_prefix(shared);
  while (!left.empty() && !right.empty()) {
    const char32_t left_point = take_python_code_point(left);
    const char32_t right_point = take_python_code_point(right);
    if (left_point != right_point) return left_point < right_point;
  }
  return !right.empty();
}

std::string join_path(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!folder.empty() && !name.empty() && !folder.ends_with('/')) path += '/';
  path += name;
  return path;
}

}  // namespace stoker::daemon

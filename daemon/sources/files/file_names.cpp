#include "daemon/sources/files/file_names.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "proto/ascii.hpp"

namespace stoker::daemon {
namespace {

bool is_ascii(char c) { return static_cast<unsigned char>(c) < 0x80; }

/// Removes the first code point of a text that is not empty.
char32_t take_code_point(std::string_view& text) {
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  bool valid = length >= 2 && length <= 4 && length <= text.size();
  char32_t point = lead & (0x7fU >> length);
  for (std::size_t i = 1; valid && i < length; ++i) {
    const auto next = static_cast<unsigned char>(text[i]);
    valid = (next & 0xc0U) == 0x80;
    point = point << 6U | (next & 0x3fU);
  }
  valid = valid && point >= kSmallest[length] && point <= 0x10ffff && (point < 0xd800 || point > 0xdfff);
  text.remove_prefix(valid ? length : 1);
  if (valid) return point;
  return length == 0 ? lead : 0xdc00U + lead;
}

bool has_extension_among(std::string_view name, std::span<const std::string_view> extensions) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  return std::find(extensions.begin(), extensions.end(), proto::lowered(name.substr(dot))) !=
         extensions.end();
}

}  // namespace

bool has_image_extension(std::string_view name) { return has_extension_among(name, kImageExtensions); }

bool is_overlooked_image(std::string_view name) {
  constexpr std::array<std::string_view, 10> kOtherExtensions{".gif",  ".jfif", ".jpe",  ".pbm", ".pnm",
                                                              ".avif", ".heic", ".heif", ".jp2", ".jxl"};
  // macOS keeps the attributes of NAME in ._NAME.
  if (name.starts_with("._")) return false;
  return has_extension_among(name, kOtherExtensions) || (is_hidden(name) && has_image_extension(name));
}

bool is_hidden(std::string_view name) { return name.starts_with('.') || name == "__MACOSX"; }

bool python_less(std::string_view left, std::string_view right) {
  const auto [l, r] = std::mismatch(left.begin(), left.end(), right.begin(), right.end());
  if (l != left.end() && r != right.end() && is_ascii(*l) && is_ascii(*r)) return *l < *r;
  while (!left.empty() && !right.empty()) {
    const char32_t left_point = take_code_point(left);
    const char32_t right_point = take_code_point(right);
    if (left_point != right_point) return left_point < right_point;
  }
  return !right.empty();
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const char32_t point = take_code_point(text);
    if (point >= 0xdc00 && point <= 0xdcff) return false;
  }
  return true;
}

std::string join_path(std::string_view folder, std::string_view name) {
  std::string path(folder);
  if (!folder.empty() && !name.empty() && !folder.ends_with('/')) path += '/';
  path += name;
  return path;
}

}  // namespace stoker::daemon

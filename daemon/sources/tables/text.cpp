#include "daemon/sources/tables/text.hpp"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <vector>

#include "daemon/sources/files/data_file.hpp"
#include "daemon/sources/files/payload.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using namespace std::string_view_literals;
using proto::BadSpec;
using proto::concat;

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";

/// By its byte-order mark, or by the zeros in a start that is ASCII. Empty where ASCII stands for itself.
std::string wide_encoding(std::string_view text) {
  if (text.starts_with("\xff\xfe\0\0"sv)) return "utf-32le";
  if (text.starts_with("\0\0\xfe\xff"sv)) return "utf-32be";
  if (text.starts_with("\xff\xfe")) return "utf-16le";
  if (text.starts_with("\xfe\xff")) return "utf-16be";
  std::string zeros(text.substr(0, 4));
  for (char& byte : zeros) byte = byte == 0 ? '0' : 'x';
  if (zeros == "x0x0") return "utf-16le";
  if (zeros == "0x0x") return "utf-16be";
  if (zeros == "x000") return "utf-32le";
  return zeros == "000x" ? "utf-32be" : "";
}

void check_is_text(std::string_view text, const std::string& path) {
  const std::string_view start = text.substr(0, 512);
  const auto has = [&](std::string_view part) { return start.find(part) != std::string_view::npos; };
  if (start.starts_with("\xd0\xcf\x11\xe0") ||
      (start.starts_with("PK\3\4") &&
       (has("[Content_Types]") || has("docProps/") || has("xl/") || has("opendocument")))) {
    throw BadSpec(path + " is a spreadsheet: save it as CSV");
  }
  if (start.starts_with("PAR1") && text.ends_with("PAR1"))
    throw BadSpec(path + " is Parquet: read it through sources.python");
  // A table may have HTML in its cells, so only its very start can show it to be something else.
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  const bool suspect = has("\0"sv) || (first != std::string_view::npos && start[first] == '<');
  const auto mistaken = describe_mistaken_file(suspect ? start : start.substr(0, start.find('<')));
  if (mistaken) throw BadSpec(concat(path, " is ", *mistaken));
}

using Converter = std::unique_ptr<void, decltype(&::iconv_close)>;

/// Takes Python's spellings too.
Converter open_converter(const std::string& encoding) {
  std::string dashed = proto::lowered(encoding);
  std::ranges::replace(dashed, '_', '-');
  std::string bare = dashed;
  std::erase(bare, '-');
  if (bare == "utf8sig") bare = "utf8";
  if (bare == "macroman") bare = "macintosh";
  // After a slash, iconv takes orders, such as to drop what it cannot read.
  const bool plain = !bare.empty() && bare.find('/') == std::string::npos;
  for (const std::string& name : {encoding, dashed, bare}) {
    iconv_t converter = plain ? ::iconv_open("UTF-8", name.c_str()) : nullptr;
    if (plain && reinterpret_cast<std::intptr_t>(converter) != -1) return {converter, ::iconv_close};
  }
  throw BadSpec(
      concat("the encoding ", excerpt(encoding), " is unknown: `iconv --list` names those that there are"));
}

void convert_to_utf8(std::string_view text, const std::string& path, const std::string& encoding,
                     PayloadWriter& writer, Reporter& reporter) {
  const Converter converter = open_converter(encoding);
  TextProgress progress(text, path, reporter);
  std::vector<char> buffer(std::size_t{1} << 16U);
  char* in = const_cast<char*>(text.data());
  std::size_t in_left = text.size();
  for (bool ended = false; !ended;) {
    // A last call with no input gives what a converter has held back.
    ended = in_left == 0;
    char* out = buffer.data();
    std::size_t out_left = buffer.size();
    if (::iconv(converter.get(), ended ? nullptr : &in, &in_left, &out, &out_left) == SIZE_MAX &&
        errno != E2BIG) {
      throw BadSpec(concat(path, " is not ", encoding, " at byte ", in - text.data(),
                           ": is it damaged, or in another encoding?"));
    }
    writer.add({buffer.data(), buffer.size() - out_left});
    progress.reach(in);
  }
}

}  // namespace

DecodedText open_text(const Contents& file, const std::string& path, const std::string& encoding,
                      Cache& cache, Reporter& reporter) {
  DecodedText text{{}, file.bytes};
  const std::string wide = wide_encoding(text.bytes);
  if (wide.empty()) check_is_text(text.bytes, path);
  // A byte-order mark is surer than an option.
  const std::string& from = text.bytes.starts_with(kUtf8Mark) || encoding.empty() ? wide : encoding;
  if (!from.empty()) {
    const auto write = [&](PayloadWriter& writer) {
      convert_to_utf8(file.bytes, path, from, writer, reporter);
    };
    CachedFile cached = open_parsed(path, file, {"utf8", 1, from, write}, cache);
    text = {std::move(cached.mapping), cached.payload};
  }
  if (text.bytes.starts_with(kUtf8Mark)) text.bytes.remove_prefix(kUtf8Mark.size());
  // DOS ends a text so.
  if (text.bytes.ends_with('\x1a')) text.bytes.remove_suffix(1);
  return text;
}

void TextProgress::report(std::size_t mebibytes) {
  reported_ = mebibytes;
  reporter_.progress(
      concat("reading ", path_, ": ", mebibytes, " MiB of ", proto::format_bytes(text_.size())));
}

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) code = 0xfffd;
  unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xff80U >> more | code >> (6 * more));
  while (more-- > 0) text += static_cast<char>(0x80U | (code >> (6 * more) & 0x3fU));
}

std::string as_utf8(std::string_view text) {
  std::string visible(text);
  std::ranges::replace_if(
      visible, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, ' ');
  if (proto::printable(visible) == visible) return std::string(text);
  std::string converted;
  for (const char byte : text) append_utf8(converted, static_cast<unsigned char>(byte));
  return converted;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return concat('"', proto::printable(text.substr(0, kLongest)), text.size() > kLongest ? "...\"" : "\"");
}

}  // namespace stoker::daemon

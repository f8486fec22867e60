#include "proto/encoding.hpp"

#include <iconv.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <uniconv.h>
#include <unistr.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <vector>

#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::proto {
namespace {

using Converter = std::unique_ptr<void, int (*)(iconv_t)>;

/// Returns null if iconv does not know the encoding.
Converter open_converter(const std::string& encoding) {
  iconv_t converter = ::iconv_open("UTF-8", encoding.c_str());
  return {reinterpret_cast<std::intptr_t>(converter) == -1 ? nullptr : converter, ::iconv_close};
}

const std::uint8_t* unsigned_bytes(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

}  // namespace

TextDecoder::TextDecoder(std::string_view bytes, std::string_view declared) : bytes_(bytes) {
  // These are in the order of rapidjson::UTFType, which starts with UTF-8.
  constexpr std::array<std::string_view, 5> kEncodings{"", "utf-16le", "utf-16be", "utf-32le", "utf-32be"};
  // RapidJSON needs four bytes, and an empty UTF-16 file has only the two of its byte-order mark.
  std::string start(bytes.substr(0, 4));
  start.resize(4, ' ');
  rapidjson::MemoryStream memory(start.data(), start.size());
  const rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> stream(memory);
  const bool marked_as_utf8 = stream.HasBOM() && stream.GetType() == rapidjson::kUTF8;
  encoding_ = declared.empty() || marked_as_utf8 ? kEncodings.at(stream.GetType()) : declared;
}

void TextDecoder::decode(std::string_view subject, const Sink& sink) const {
  if (encoding_.empty()) return sink(bytes_, bytes_.size());
  const Converter converter = open_converter(encoding_);
  if (!converter)
    throw BadSpec(concat(subject, " is ", encoding_, ", which iconv lacks here: save it as UTF-8"));
  std::vector<char> buffer(std::size_t{1} << 16U);
  char* in = const_cast<char*>(bytes_.data());
  std::size_t in_left = bytes_.size();
  for (bool ended = false; !ended;) {
    // A last call with no input flushes what the converter has held back.
    ended = in_left == 0;
    char* out = buffer.data();
    std::size_t out_left = buffer.size();
    if (::iconv(converter.get(), ended ? nullptr : &in, &in_left, &out, &out_left) == SIZE_MAX &&
        errno != E2BIG) {
      throw BadSpec(concat(subject, " is not ", encoding_, " at byte ", in - bytes_.data(),
                           ": is it damaged, or in another encoding?"));
    }
    sink({buffer.data(), buffer.size() - out_left}, bytes_.size() - in_left);
  }
}

std::string decode_text(std::string_view bytes, std::string_view subject) {
  std::string text;
  TextDecoder(bytes).decode(subject, [&](std::string_view piece, std::size_t) { text += piece; });
  return std::string(without_byte_order_mark(text));
}

std::string decode_name(std::string_view bytes) {
  // The library opens converters for each call, which is too slow for a table of many thousand columns.
  if (std::ranges::all_of(bytes, is_ascii)) return std::string(bytes);
  // The library silently drops a last byte that could begin a UTF-8 character, as the last of "café" does in
  // Latin-1. So it is also given the terminator.
  const std::string terminated(bytes);
  std::size_t size = 0;
  const std::unique_ptr<std::uint8_t, void (*)(void*)> text(
      ::u8_conv_from_encoding("autodetect_utf8", iconveh_error, terminated.c_str(), bytes.size() + 1, nullptr,
                              nullptr, &size),
      std::free);
  if (!text) throw std::system_error(errno, std::generic_category(), "cannot decode " + printable(bytes));
  return {reinterpret_cast<const char*>(text.get()), size - 1};
}

bool is_known_encoding(const std::string& name) {
  // iconv takes what follows a slash as options, such as to drop invalid bytes. It ignores most other
  // punctuation, and takes a name that is then empty as the encoding of the locale.
  const auto is_letter_or_digit = [](char c) { return has_only({&c, 1}, ""); };
  return name.find('/') == std::string::npos && std::ranges::any_of(name, is_letter_or_digit) &&
         open_converter(name);
}

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\ufeff";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

bool is_utf8(std::string_view bytes) { return ::u8_check(unsigned_bytes(bytes), bytes.size()) == nullptr; }

Character take_character(std::string_view& text) {
  ucs4_t code = 0;
  const int size = ::u8_mbtoucr(&code, unsigned_bytes(text), text.size());
  const Character first = size > 0 ? Character{text.substr(0, size), code} : Character{text.substr(0, 1), {}};
  text.remove_prefix(first.bytes.size());
  return first;
}

bool append_character(std::string& text, char32_t code) {
  std::array<std::uint8_t, 4> bytes{};
  const int size = ::u8_uctomb(bytes.data(), code, bytes.size());
  if (size < 0) text += "\ufffd";
  for (int i = 0; i < size; ++i) text += static_cast<char>(bytes[i]);
  return size > 0;
}

}  // namespace stoker::proto

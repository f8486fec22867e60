#pragma once

// The one place where bytes become text. All text in Stoker is UTF-8, and nothing here depends on the locale.
//
// Libraries make every decision: RapidJSON recognises UTF-16 and UTF-32, iconv converts files, and
// libunistring decodes names and single characters.

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace stoker::proto {

/// Decodes the contents of a text file.
///
/// A file that has no declared encoding, and is neither UTF-16 nor UTF-32, needs no conversion. Its bytes are
/// not checked, so a comment or an unused column may be in any encoding that extends ASCII.
class TextDecoder {
 public:
  /// Receives the next piece of the text, and the number of the file's bytes that have been read so far.
  using Sink = std::function<void(std::string_view piece, std::size_t bytes_read)>;

  /// `bytes` must outlive the decoder. `declared` is iconv's name for their encoding, if the user gave one. A
  /// UTF-8 byte-order mark overrides it.
  explicit TextDecoder(std::string_view bytes, std::string_view declared = {});

  /// Returns the encoding that the bytes are converted from. It is empty if they need no conversion.
  [[nodiscard]] const std::string& encoding() const { return encoding_; }

  /// Passes the text to `sink` in pieces, with its byte-order mark if it has one. Throws BadSpec, whose
  /// message starts with `subject`, if the bytes are invalid in their encoding.
  void decode(std::string_view subject, const Sink& sink) const;

 private:
  std::string_view bytes_;
  std::string encoding_;
};

/// Decodes a small file with a TextDecoder, and returns its text without a byte-order mark.
std::string decode_text(std::string_view bytes, std::string_view subject);

/// Decodes the name of a column or an array, which files store in UTF-8 or in Latin-1 without saying which.
std::string decode_name(std::string_view bytes);

/// Returns whether TextDecoder accepts `name` as a declared encoding.
bool is_known_encoding(const std::string& name);

std::string_view without_byte_order_mark(std::string_view text);

inline bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

bool is_utf8(std::string_view bytes);

/// One character of a text, or one byte that is invalid in UTF-8.
struct Character {
  std::string_view bytes;
  std::optional<char32_t> code;  ///< The code point. An invalid byte has none.
};

/// Removes the first character from `text`, which must not be empty, and returns it.
Character take_character(std::string_view& text);

/// Appends a code point in UTF-8. If `code` is a surrogate or out of range, it appends U+FFFD and returns
/// false.
bool append_character(std::string& text, char32_t code);

}  // namespace stoker::proto

#include "proto/encoding.hpp"

#include "proto/text.hpp"
#include "tests/support/catch.hpp"

namespace stoker::proto::encoding_test {

using namespace std::string_view_literals;

TEST_CASE("a text loses its byte-order mark, and keeps bytes that are not UTF-8") {
  CHECK(decode_text("\xff\xfe\xe9\0"sv, "it") == "é");
  CHECK(decode_text("\xef\xbb\xbf", "it").empty());
  CHECK(decode_text("caf\xe9", "it") == "caf\xe9");
  CHECK(decode_text({}, "it").empty());
  CHECK(decode_text("\xff\xfe", "it").empty());
}

TEST_CASE("a name that is not UTF-8 is Latin-1, whichever bytes it ends with") {
  for (int last = 0; last < 256; ++last) {
    for (const std::string_view start :
         {""sv, "a"sv, "\xc3"sv, "\xe9"sv, "\xe9\xb0"sv, "\xf1\xb0"sv, "\xfc\xb0"sv}) {
      const std::string name = std::string(start) + static_cast<char>(last);
      std::string latin_1;
      for (const char byte : name) append_character(latin_1, static_cast<unsigned char>(byte));
      CAPTURE(printable(name));
      REQUIRE(decode_name(name) == (is_utf8(name) ? name : latin_1));
    }
  }
}

TEST_CASE("invalid UTF-16 is refused with its offset") {
  CHECK_THROWS_WITH(decode_text("\xff\xfez\0\0\xd8z\0"sv, "it"),
                    "it is not utf-16le at byte 4: is it damaged, or in another encoding?");
}

TEST_CASE("overlong forms, surrogates and cut characters are not UTF-8") {
  CHECK(is_utf8("a\0é猫😀"sv));
  for (const char* bytes : {"\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe7\x8c", "\x80"})
    CHECK_FALSE(is_utf8(bytes));
  CHECK(printable("é\xe7\x8cz\xc2\x85\t\n") == "é\\xe7\\x8cz\\xc2\\x85\\x09\n");
}

TEST_CASE("a code point that is no character is appended as U+FFFD") {
  std::string text;
  CHECK(append_character(text, U'😀'));
  CHECK(append_character(text, 0xfffd));
  CHECK_FALSE(append_character(text, 0xd800));
  CHECK_FALSE(append_character(text, 0x110000));
  CHECK(text == "😀\ufffd\ufffd\ufffd");
}

}  // namespace stoker::proto::encoding_test

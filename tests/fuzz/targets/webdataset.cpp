// An input is a byte of options, and then a tar archive.

#include <cstdio>

#include "daemon/sources/files/contents.hpp"
#include "proto/ascii.hpp"
#include "tests/fuzz/shards.hpp"

namespace stoker::fuzz::webdataset_target {
namespace {

using namespace std::string_literals;

constexpr std::size_t kBlock = 512;
/// A mutated header seldom passes its checksum, so the target can fix the checksum.
constexpr std::uint8_t kFixChecksum = 1;
constexpr std::uint8_t kSelect = 2;
constexpr std::uint8_t kInflate = 4;
constexpr std::uint8_t kJsonValues = 8;

std::string octal(std::size_t value, int digits) {
  std::array<char, 24> text{};
  std::snprintf(text.data(), text.size(), "%0*zo", digits, value);
  return text.data();
}

std::string with_fixed_checksums(std::string tar) {
  for (std::size_t at = 0; at + kBlock <= tar.size(); at += kBlock) {
    if (tar.compare(at + 257, 5, "ustar") != 0) continue;
    tar.replace(at + 148, 8, 8, ' ');
    std::size_t sum = 0;
    for (const char byte : std::string_view(tar).substr(at, kBlock)) sum += static_cast<std::uint8_t>(byte);
    tar.replace(at + 148, 7, octal(sum, 6) + '\0');
  }
  return tar;
}

std::string member(const std::string& name, const std::string& data, char type = '0') {
  std::string header(kBlock, '\0');
  header.replace(0, name.size(), name).replace(124, 11, octal(data.size(), 11));
  header.replace(257, 5, "ustar").replace(263, 2, "00")[156] = type;
  return with_fixed_checksums(header) + data + std::string(-data.size() % kBlock, '\0');
}

std::vector<std::string> seeds() {
  const std::string end(2 * kBlock, '\0');
  const std::string plain = member("v1.2/", "", '5') + member("v1.2/a.jpg", "image") +
                            member("v1.2/._a.jpg", "litter") + member("v1.2/a.cls", " 12\n") + end;
  const std::string extended = member("x", "15 path=\xc3\xa9.txt\n", 'x') + member("a", "text") +
                               member("././@LongLink", "b.txt", 'L') + member("b", "\xc3\xa9") + end;
  const std::string gzip_of_x = "\x1f\x8b\x08\0\0\0\0\0\x02\x03\xab\0\0\x83\x16\xdc\x8c\x01\0\0\0"s;
  const std::string scattered = member("0.txt.gz", gzip_of_x) + member("1.txt.gz", gzip_of_x) +
                                member("0.cls", "0") + member("README", "") + member("1.cls", "1") + end;
  const std::string json =
      member("0.json", R"({"a": [1, 2.5], "b": {"c": "\u00e9", "d": [{}]}, "e": true})") +
      member("1.json", R"({"b.c": "", "a": [NaN], "e": false})") + end;
  return {char{kFixChecksum} + scattered,
          char{kFixChecksum | kJsonValues} + json,
          char{kFixChecksum | kInflate} + scattered,
          '\0' + plain,
          char{kFixChecksum} + plain,
          char{kFixChecksum | kSelect} + plain,
          char{kFixChecksum} + extended};
}

bool run(std::string_view input) {
  const std::uint8_t options = take_byte(input);
  const std::string tar =
      (options & kFixChecksum) != 0 ? with_fixed_checksums(std::string(input)) : std::string(input);
  const bool select = (options & kSelect) != 0;
  std::string fields = (options & kInflate) != 0 ? R"(["txt", "cls"])" : "null";
  if ((options & kJsonValues) != 0) fields = R"(["json:a", "json:b.c", "json:e"])";
  if (select) fields = R"({"image": "png;jpg", "key": "__key__"})";
  const std::vector<Sample> samples =
      read_shard(R"({"kind": "webdataset", "fields": )" + fields + R"(, "paths": )", tar);
  for (const Sample& sample : samples) {
    const bool stored = !daemon::is_compressed(tar) && proto::lowered(tar).find(".gz") == tar.npos;
    if (sample && select && stored) STOKER_CHECK(tar.find(sample->at(0)) != tar.npos);
  }
  return all_sound(samples);
}

const Target target{"webdataset", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::webdataset_target

// An input is a byte of options, and then a file of JSON Lines.

#include "tests/fuzz/shards.hpp"

namespace stoker::fuzz::jsonl_target {
namespace {

using namespace std::string_literals;

constexpr std::array kOptions{
    "", R"("missing": "drop", )",
    R"("fields": {"a": "a.b", "t": "t"}, "dtypes": {"t": "str"}, "missing": {"t": "?"}, )"};

std::vector<std::string> seeds() {
  const std::string nested = R"({"a": [{"b": [1, 2]}, {"b": [3, NaN]}], "t": "\u00e9"})";
  return {"\0\xef\xbb\xbf"s + nested + "\r\n\r\n" + nested,
          "\1"
          R"({"n": 18446744073709551615, "ok": true})"
          "\r"
          R"({"n": 1, "ok": null})",
          "\2" + nested + "\n" + nested, "\0\xff\xfe{\0\"\0n\0\"\0:\0"s + "1\0}\0\n\0"s};
}

bool run(std::string_view input) {
  const std::uint8_t options = take_byte(input);
  const std::string spec = R"({"kind": "jsonl", )"s + kOptions.at(options % kOptions.size()) + R"("paths": )";
  return all_sound(read_shard(spec, input));
}

const Target target{"jsonl", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::jsonl_target

// An input is a byte of options, and then Megatron's index, or else a file of tokens.

#include "tests/fuzz/tables.hpp"

namespace stoker::fuzz::tokens_target {
namespace {

using namespace std::string_literals;

constexpr std::uint8_t kIndex = 1;
constexpr std::uint8_t kTyped = 2;
constexpr std::uint8_t kDocuments = 8;

std::string little_endian(std::initializer_list<std::uint64_t> values, std::size_t width) {
  std::string bytes;
  for (const std::uint64_t& value : values) bytes.append(reinterpret_cast<const char*>(&value), width);
  return bytes;
}

std::vector<std::string> seeds() {
  const std::string index = "MMIDIDX\0\0"s + little_endian({1}, 8) + '\x08' + little_endian({2, 3}, 8) +
                            little_endian({5, 7}, 4) + little_endian({0, 10, 0, 1, 2}, 8);
  return {"\1" + index, "\3" + index, "\x09" + index, "\2"s + "0123456789",
          "\4" + npy_bytes("<i4", "2, 2", std::string(16, 'x'))};
}

bool run(std::string_view input) {
  const std::uint8_t options = take_byte(input);
  const bool indexed = (options & kIndex) != 0;
  if (indexed) save("corpus.bin", std::string(24, 'x'));
  const std::string form =
      (options & kDocuments) != 0 ? R"("documents": true)" : R"("length": 3, "stride": 2)";
  return read_source(R"({"kind": "tokens", )" + form + R"(, "paths": ")" +
                     save(indexed ? "corpus.idx" : "flat", input) +
                     ((options & kTyped) != 0 ? R"(", "file_dtype": "uint16"})" : "\"}"));
}

const Target target{"tokens", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::tokens_target

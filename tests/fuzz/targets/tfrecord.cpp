// An input is a byte of options, and then a TFRecord file or the data of one record.

#include <bit>

#include "daemon/sources/shards/crc32c.hpp"
#include "tests/fuzz/shards.hpp"

namespace stoker::fuzz::tfrecord_target {
namespace {

using namespace std::string_literals;

/// Mutated data seldom passes its checksum, so the target can frame it itself.
constexpr std::uint8_t kFrame = 1;
constexpr std::uint8_t kSelect = 2;

/// Computes the checksum with the lookup table, and so also checks the reader's use of the CPU's instruction.
std::string with_checksum(std::string_view bytes) {
  const std::uint32_t crc = daemon::portable_crc32c(bytes);
  STOKER_CHECK(crc == daemon::crc32c(bytes));
  return std::string(bytes) + little_endian(std::rotr(crc, 15) + 0xa282ead8U);
}

std::string record(std::string_view data) {
  return with_checksum(little_endian(std::uint64_t{data.size()})) + with_checksum(data);
}

/// Returns a protobuf field, which must be under 16 KiB.
std::string field(int number, const std::string& bytes) {
  std::string head{static_cast<char>(number * 8 + 2), static_cast<char>(bytes.size() % 128)};
  if (bytes.size() >= 128) {
    head[1] |= '\x80';
    head += static_cast<char>(bytes.size() / 128);
  }
  return head + bytes;
}

std::string feature(const std::string& name, int kind, const std::string& list) {
  return field(1, field(1, name) + field(2, field(kind, list)));
}

std::string example() {
  return field(1, feature("a", 3, field(1, "\x01\x81\x01")) + feature("b", 1, field(1, "bytes")) +
                      feature("c", 2, field(1, little_endian(0.5F))));
}

/// Returns a zlib stream with one stored block and the Adler-32 checksum.
std::string in_zlib(const std::string& bytes) {
  std::uint32_t low = 1;
  std::uint32_t high = 0;
  for (const char byte : bytes) {
    low = (low + static_cast<std::uint8_t>(byte)) % 65521;
    high = (high + low) % 65521;
  }
  const auto size = static_cast<std::uint16_t>(bytes.size());
  return "\x78\x01\x01" + little_endian(size) + little_endian(static_cast<std::uint16_t>(~size)) + bytes +
         little_endian(__builtin_bswap32(high << 16U | low));
}

std::vector<std::string> seeds() {
  const std::string unpacked = field(1, feature("a", 3, "\x08\x05") + feature("b", 1, field(1, "")) +
                                            feature("c", 2, "\x0d"s + little_endian(2.F)));
  const std::string pair = field(1, field(3, field(1, "\x01\x02")));
  const std::string strings = field(1, field(1, field(1, "one") + field(1, "two")));
  const std::string sequence = field(2, field(1, field(1, "d") + field(2, pair + pair)) +
                                            field(1, field(1, "e") + field(2, strings + field(1, ""))));
  return {char{kFrame} + example() + sequence,
          char{kFrame} + field(1, feature("b", 1, field(1, "x") + field(1, "y"))),
          '\0' + in_zlib(record(example())),
          '\0' + record(example()) + record(unpacked) + record(example()),
          char{kFrame} + example(),
          char{kFrame} + unpacked,
          char{kFrame | kSelect} + example() + field(2, feature("d", 1, "")),
          char{kFrame} + example() + field(1, feature("b", 1, field(1, std::string(1600, 'x'))))};
}

bool run(std::string_view input) {
  const std::uint8_t options = take_byte(input);
  const std::string fields = (options & kSelect) != 0 ? R"({"x": "a", "y": "a"})" : "null";
  const std::string spec = R"({"kind": "tfrecord", "fields": )" + fields + R"(, "paths": )";
  if ((options & kFrame) == 0) return all_sound(read_shard(spec, input));
  const std::vector<Sample> samples = read_shard(spec, record(example()) + record(input) + record(example()));
  STOKER_CHECK(samples.empty() || (samples.size() == 3 && samples[0] == samples[2]));
  return all_sound(samples);
}

const Target target{"tfrecord", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::tfrecord_target

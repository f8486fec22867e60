#include "daemon/sources/shards/crc32c.hpp"

#if defined(__x86_64__)
#include <nmmintrin.h>
#define STOKER_CRC_TARGET [[gnu::target("sse4.2")]]
#elif defined(__aarch64__)
#include <arm_acle.h>
#include <sys/auxv.h>
#define STOKER_CRC_TARGET [[gnu::target("+crc")]]
#endif

#include <array>
#include <cstring>

namespace stoker::daemon {
namespace {

using CrcTable = std::array<std::uint32_t, 256>;

constexpr CrcTable kCrcOfByte = [] {
  CrcTable table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    std::uint32_t state = byte;
    for (int bit = 0; bit < 8; ++bit) state = (state >> 1U) ^ ((state & 1U) != 0 ? 0x82f63b78U : 0);
    table[byte] = state;
  }
  return table;
}();

std::uint32_t by_table(std::uint32_t state, std::string_view bytes) {
  for (const char byte : bytes)
    state = (state >> 8U) ^ kCrcOfByte[(state ^ static_cast<std::uint8_t>(byte)) & 255U];
  return state;
}

#ifdef STOKER_CRC_TARGET

constexpr std::size_t kStripe = 512;

/// These tables give what each byte of a CRC state becomes after a stripe of zeros. That mapping is linear,
/// so it follows from the single bits.
constexpr std::array<CrcTable, 4> kPastStripe = [] {
  std::array<CrcTable, 4> tables{};
  for (std::uint32_t bit = 0; bit < 32; ++bit) {
    std::uint32_t state = 1U << bit;
    for (std::size_t zero = 0; zero < kStripe; ++zero) state = (state >> 8U) ^ kCrcOfByte[state & 255U];
    const std::uint32_t high = 1U << (bit % 8);
    for (std::uint32_t low = 0; low < high; ++low) tables[bit / 8][high + low] = state ^ tables[bit / 8][low];
  }
  return tables;
}();

std::uint32_t past_stripe(std::uint32_t state) {
  return kPastStripe[0][state & 255U] ^ kPastStripe[1][(state >> 8U) & 255U] ^
         kPastStripe[2][(state >> 16U) & 255U] ^ kPastStripe[3][state >> 24U];
}

bool has_instruction() {
#ifdef __x86_64__
  return __builtin_cpu_supports("sse4.2");
#else
  return (::getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#endif
}

STOKER_CRC_TARGET std::uint32_t add_word(std::uint32_t state, const char* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
#ifdef __x86_64__
  return static_cast<std::uint32_t>(_mm_crc32_u64(state, word));
#else
  return __crc32cd(state, word);
#endif
}

/// The instruction takes three cycles, but a new one can start in every cycle. So three stripes are processed
/// side by side.
STOKER_CRC_TARGET std::uint32_t by_instruction(std::uint32_t state, std::string_view bytes) {
  for (; bytes.size() >= 3 * kStripe; bytes.remove_prefix(3 * kStripe)) {
    std::uint32_t second = 0;
    std::uint32_t third = 0;
    for (const char* at = bytes.data(); at < bytes.data() + kStripe; at += 8) {
      state = add_word(state, at);
      second = add_word(second, at + kStripe);
      third = add_word(third, at + 2 * kStripe);
    }
    state = past_stripe(past_stripe(state) ^ second) ^ third;
  }
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) state = add_word(state, bytes.data());
  return by_table(state, bytes);
}

#endif

}  // namespace

std::uint32_t portable_crc32c(std::string_view bytes) { return ~by_table(~0U, bytes); }

std::uint32_t crc32c(std::string_view bytes) {
#ifdef STOKER_CRC_TARGET
  if (has_instruction()) return ~by_instruction(~0U, bytes);
#endif
  return portable_crc32c(bytes);
}

}  // namespace stoker::daemon

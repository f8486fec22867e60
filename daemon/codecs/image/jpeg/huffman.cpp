#include "daemon/codecs/image/jpeg/huffman.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace stoker::daemon::jpeg {
namespace {

constexpr int kLongest = 16;

/// Returns how many bits of a table index determine the symbol's step. They are its code and the sign of its
/// value.
int index_bits_for(std::uint8_t symbol, int length) {
  if (size_of(symbol) > HuffmanTable::kLargestSize) return kLongest;
  return size_of(symbol) == 0 ? length : length + 1;
}

/// Codes count up within a length, and double from one length to the next. None may be all ones.
bool is_valid(const HuffmanCode& code, bool dc) {
  unsigned next = 0;
  std::size_t symbols = 0;
  for (int length = 1; length <= kLongest; ++length) {
    next = 2 * next + code.counts[length - 1];
    symbols += code.counts[length - 1];
    if (next >= 1U << length) return false;
  }
  if (symbols > code.symbols.size()) return false;
  return !dc || std::all_of(code.symbols.begin(), code.symbols.begin() + symbols,
                            [](std::uint8_t symbol) { return symbol < 16; });
}

}  // namespace

bool HuffmanTable::build(const HuffmanCode& code, bool dc) {
  if (code_ == code && dc_ == dc) return true;
  if (!is_valid(code, dc)) return false;
  code_ = code;
  dc_ = dc;
  find_limits();
  fill(singles_, 0);
  if (dc) return true;
  add_long_codes();
  join_pairs();
  return true;
}

void HuffmanTable::find_limits() {
  unsigned first = 0;
  unsigned before = 0;
  for (int length = 1; length <= kLongest; ++length) {
    const unsigned count = code_->counts[length - 1];
    limits_[length - 1] = static_cast<std::uint16_t>((first + count) << (kLongest - length));
    symbol_offsets_[length - 1] = before - first;
    before += count;
    first = 2 * (first + count);
  }
}

HuffmanStep HuffmanTable::search(std::uint64_t bits) const {
  const auto top = static_cast<std::uint16_t>(bits >> (64 - kLongest));
  // Counting has no branch to mispredict.
  std::uint16_t length = 1;
  for (const std::uint16_t limit : limits_) length += top >= limit ? 1 : 0;
  if (length > kLongest) return {};
  const auto code = static_cast<unsigned>(bits >> (64 - length));
  return step_for(code_->symbols[symbol_offsets_[length - 1] + code], length, code,
                  (bits << length) >> 63U != 0);
}

HuffmanStep HuffmanTable::step_for(std::uint8_t symbol, int length, unsigned code, bool positive) const {
  const int size = size_of(symbol);
  const auto bits = static_cast<std::uint8_t>(length + size);
  const std::uint8_t advance = advance_of(symbol, dc_);
  // A value whose first bit is 0 is negative, and is stored plus 2^size - 1.
  const unsigned offset = (code << size) + (positive ? 0 : (1U << size) - 1);
  return {bits,    advance,
          advance, static_cast<std::uint8_t>(64 - bits),
          0,       static_cast<std::uint16_t>(0U - offset)};
}

bool HuffmanTable::fill(Steps& steps, int prefix) const {
  HuffmanStep* out = steps.data();
  bool has_all = true;
  unsigned code = 0;
  const std::uint8_t* symbol = code_->symbols.data();
  for (int length = 1; length <= std::min(prefix + kIndexBits, kLongest); ++length, code *= 2) {
    const int rest = length - prefix;
    const unsigned lowest = rest > 0 ? ((1U << prefix) - 1) << rest : 1U << length;
    for (int i = 0; i < code_->counts[length - 1]; ++i, ++code, ++symbol) {
      if (code < lowest) continue;
      const int span = 1 << (kIndexBits - rest);
      if (index_bits_for(*symbol, rest) > kIndexBits) {
        out = std::fill_n(out, span, HuffmanStep{});
        has_all = false;
        continue;
      }
      out = std::fill_n(out, span / 2, step_for(*symbol, rest, code - lowest, false));
      out = std::fill_n(out, span - span / 2, step_for(*symbol, rest, code - lowest, true));
    }
  }
  std::fill(out, steps.end(), HuffmanStep{});
  return has_all;
}

void HuffmanTable::add_long_codes() {
  // Once a step has taken the ones, it is too late to search for the code.
  if (!fill(long_codes_, kLongPrefix)) return;
  // The table has every valid code, so an empty entry means damage. Such an entry keeps the reader in the
  // state of a long code, in which StateMachine::search reports the damage.
  for (HuffmanStep& step : long_codes_) {
    if (step.bits == 0) step = {0, HuffmanStep::kLong, HuffmanStep::kLong};
  }
  for (HuffmanStep& step : std::span(singles_).last(singles_.size() >> kLongPrefix)) {
    if (step.bits == 0) step = {kLongPrefix, HuffmanStep::kLong, HuffmanStep::kLong};
  }
}

void HuffmanTable::join_pairs() {
  std::array<std::uint8_t, 1U << kIndexBits> needs{};
  std::uint8_t* out = needs.data();
  const std::uint8_t* symbol = code_->symbols.data();
  for (int length = 1; length <= kIndexBits; ++length) {
    for (int i = 0; i < code_->counts[length - 1]; ++i, ++symbol) {
      out = std::fill_n(out, 1 << (kIndexBits - length), index_bits_for(*symbol, length));
    }
  }
  std::fill(out, needs.data() + needs.size(), kIndexBits + 1);

  pairs_ = singles_;
  // The entries that start with the same bits of a first symbol are neighbours.
  for (unsigned index = 0; index < pairs_.size();) {
    const HuffmanStep first = singles_[index];
    const int left = kIndexBits - first.bits;
    if (first.advance > HuffmanStep::kLargestFirstAdvance || left < 1) {
      ++index;
      continue;
    }
    const unsigned lead = index >> left;
    for (unsigned rest = 0; rest < singles_.size(); rest += 1U << first.bits, ++index) {
      if (needs[rest] > left) continue;
      const HuffmanStep& last = singles_[rest];
      const auto bits = static_cast<std::uint8_t>(first.bits + last.bits);
      pairs_[index] = {bits,
                       static_cast<std::uint8_t>(first.advance + last.advance),
                       first.advance,
                       static_cast<std::uint8_t>(64 - bits),
                       static_cast<std::int16_t>(first.base + lead),
                       static_cast<std::uint16_t>(last.base - (lead << last.bits))};
    }
  }
}

}  // namespace stoker::daemon::jpeg

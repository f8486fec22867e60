#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/codecs/image/jpeg/frame.hpp"
#include "daemon/codecs/image/jpeg/huffman.hpp"
#include "daemon/codecs/image/jpeg/skip_table.hpp"

namespace stoker::daemon::jpeg {

/// A scan's Huffman codes as a state machine, so that decoding takes no branch, not even at the end of a
/// block.
///
/// A *state* is a block of the MCU, and how many of its coefficients have been read. A step goes from the
/// state `s` to `origin[s] + step.advance`, which may lie past the block's end. The origin of such a state is
/// the next block's start.
class StateMachine {
 public:
  static constexpr std::size_t kStatesPerBlock = 296;
  template <class Entry>
  using ByState = std::array<Entry, kMaxBlocks * kStatesPerBlock>;

  StateMachine() = default;
  StateMachine(const StateMachine&) = delete;
  StateMachine& operator=(const StateMachine&) = delete;

  /// Returns false if one of the frame's codes is invalid.
  bool build(const Frame& frame);
  /// Fills the tables of `skip_table`, for the frame of the last build.
  void build_skip_tables(const Frame& frame);

  [[nodiscard]] std::int64_t blocks() const { return std::ssize(codes_); }
  /// Returns whether every block has the same codes, so that it makes no difference which block a state is
  /// in.
  [[nodiscard]] bool blocks_are_alike() const { return codes_.back() == 0; }
  /// Returns the difference between a block's DC coefficient and the one before, given a word that starts
  /// with the block.
  [[nodiscard]] std::int16_t dc_difference(std::int64_t block, std::uint64_t word) const {
    const HuffmanTable& code = dc_[codes_[block]];
    const HuffmanStep& step = code.singles()[word >> (64 - HuffmanTable::kIndexBits)];
    return step.bits != 0 ? step.last_value(word) : code.search(word).last_value(word);
  }
  /// Returns the step that a state's table lacked. It has no bits if the scan is damaged there.
  [[nodiscard]] HuffmanStep search(std::size_t state, std::uint64_t word) const;

  ByState<const HuffmanStep*> table{};
  ByState<const SkipStep*> skip_table{};
  ByState<std::uint16_t> origin{};
  /// The offset in the block at which to store the value of the symbol that has led to the state.
  ByState<std::uint8_t> offset{};
  /// For a state in which a block has just ended, `stride` is kBlockValues and `ends` is 1. Otherwise both
  /// are 0.
  ByState<std::uint8_t> stride{};
  ByState<std::uint8_t> ends{};

 private:
  void link_states(std::size_t block);

  std::vector<std::int64_t> codes_;  ///< For each block, the index of its tables.
  std::array<HuffmanTable, kMaxComponents> dc_;
  std::array<HuffmanTable, kMaxComponents> ac_;
  std::array<SkipTable, kMaxComponents> dc_skips_;
  std::array<SkipTable, kMaxComponents> ac_skips_;
};

}  // namespace stoker::daemon::jpeg

#include "daemon/codecs/image/jpeg/state_machine.hpp"

namespace stoker::daemon::jpeg {
namespace {

constexpr std::size_t kCoefficients = kSide * kSide;
static_assert(HuffmanStep::kLargestFirstAdvance <= SkipStep::kLargestLead);
// The ranges of states that the kinds of step lead to must not overlap.
static_assert(kCoefficients + SkipStep::kLargestLead + 16 <= HuffmanStep::kEnd);
static_assert(kCoefficients + SkipStep::kLargestLead + HuffmanStep::kEnd <= HuffmanStep::kMissing);
static_assert(kCoefficients + HuffmanStep::kMissing < HuffmanStep::kLong);
static_assert(kCoefficients + HuffmanStep::kLong <= StateMachine::kStatesPerBlock);

/// Maps each position in zigzag order to its offset in a block.
constexpr std::array<std::uint8_t, kCoefficients> kZigzagOffsets = [] {
  std::array<std::uint8_t, kCoefficients> offsets{};
  std::size_t next = 0;
  for (std::int64_t diagonal = 0; diagonal < 2 * kSide - 1; ++diagonal) {
    for (std::int64_t i = 0; i <= diagonal; ++i) {
      const std::int64_t row = diagonal % 2 == 1 ? i : diagonal - i;
      const std::int64_t column = diagonal - row;
      if (row < kSide && column < kSide) offsets[next++] = static_cast<std::uint8_t>(row * kSide + column);
    }
  }
  return offsets;
}();

/// The table of a state that a run of zeros has led out of its block, which only damage does. It has no code.
constexpr HuffmanTable::Steps kNoSteps{};
constexpr std::array<SkipStep, 1U << SkipTable::kIndexBits> kNoSkips{};

}  // namespace

bool StateMachine::build(const Frame& frame) {
  std::vector<std::int64_t> codes;
  for (std::int64_t block = 0, own = 0; block < frame.mcu_blocks(); ++block) {
    const Component& component = frame.components[frame.component_of(block)];
    // The chroma components nearly always share their codes.
    if (component.dc != frame.components[own].dc || component.ac != frame.components[own].ac)
      own = frame.component_of(block);
    if (!dc_[own].build(component.dc, true) || !ac_[own].build(component.ac, false)) return false;
    codes.push_back(own);
  }
  if (codes == codes_) return true;
  codes_ = std::move(codes);
  for (std::size_t block = 0; block < codes_.size(); ++block) link_states(block);
  return true;
}

void StateMachine::build_skip_tables(const Frame& frame) {
  for (const std::int64_t own : codes_) {
    dc_skips_[own].build(frame.components[own].dc, true);
    ac_skips_[own].build(frame.components[own].ac, false);
  }
}

void StateMachine::link_states(std::size_t block) {
  const std::size_t start = block * kStatesPerBlock;
  const std::size_t next = (block + 1) % codes_.size() * kStatesPerBlock;
  const HuffmanTable& ac = ac_[codes_[block]];
  const SkipTable& ac_skips = ac_skips_[codes_[block]];
  for (std::size_t read = 0, state = start; read < kStatesPerBlock; ++read, ++state) {
    const bool is_value = read >= 1 && read <= kCoefficients;
    const bool is_end = read == kCoefficients || (read >= HuffmanStep::kEnd && read < HuffmanStep::kMissing);
    offset[state] = is_value ? kZigzagOffsets[read - 1] : kCoefficients;
    ends[state] = is_end ? 1 : 0;
    stride[state] = is_end ? kBlockValues : 0;
    origin[state] = static_cast<std::uint16_t>(state);
    table[state] = kNoSteps.data();
    skip_table[state] = kNoSkips.data();
    if (is_end || read == 0) {
      origin[state] = static_cast<std::uint16_t>(is_end ? next : start);
      table[state] = dc_[codes_[origin[state] / kStatesPerBlock]].singles().data();
      skip_table[state] = dc_skips_[codes_[origin[state] / kStatesPerBlock]].singles();
    } else if (read >= HuffmanStep::kLong) {
      origin[state] = static_cast<std::uint16_t>(state - HuffmanStep::kLong);
      table[state] = ac.long_codes().data();
    } else if (read >= HuffmanStep::kMissing) {
      // A missing code changes nothing, so the state waits there for the search.
      origin[state] = static_cast<std::uint16_t>(state - HuffmanStep::kMissing);
    } else if (read > kCoefficients) {
      // No other state has a full block as its origin, so the search knows that this is damage.
      origin[state] = static_cast<std::uint16_t>(start + kCoefficients);
    } else {
      table[state] =
          (read + HuffmanStep::kLargestFirstAdvance < kCoefficients ? ac.pairs() : ac.singles()).data();
      skip_table[state] =
          read + SkipStep::kLargestLead < kCoefficients ? ac_skips.runs() : ac_skips.singles();
    }
  }
}

HuffmanStep StateMachine::search(std::size_t state, std::uint64_t word) const {
  const std::size_t read = origin[state] % kStatesPerBlock;
  if (read >= kCoefficients || state % kStatesPerBlock >= HuffmanStep::kLong) return {};
  return (read == 0 ? dc_ : ac_)[codes_[origin[state] / kStatesPerBlock]].search(word);
}

}  // namespace stoker::daemon::jpeg

#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "daemon/codecs/image/jpeg/huffman.hpp"

namespace stoker::daemon::jpeg {

/// Like a HuffmanStep, but without the values. So its table can have a longer index, and more symbols in an
/// entry.
struct SkipStep {
  /// The most that all its symbols but the last may advance.
  static constexpr std::uint8_t kLargestLead = 8;

  std::uint8_t bits = 0;
  std::uint8_t advance = HuffmanStep::kMissing;
};

/// Passes over the symbols of one Huffman code.
class SkipTable {
 public:
  static constexpr int kIndexBits = 12;
  static constexpr int kLargestSize = 10;
  static constexpr int kLongestStep = kIndexBits + kLargestSize;

  /// Builds the table, unless it is already built for this code, which must be valid.
  void build(const HuffmanCode& code, bool dc);

  /// These two are indexed by the next kIndexBits of the scan. The second is only for AC codes, and has as
  /// many symbols in a step as fit. It must not be used where any but the last of them could fill the block.
  [[nodiscard]] const SkipStep* singles() const { return singles_.data(); }
  [[nodiscard]] const SkipStep* runs() const { return &runs_[kEntries]; }

 private:
  static constexpr std::size_t kEntries = 1U << kIndexBits;

  /// Calls `use(first, count, step)` for each code of up to `width` bits, with its entries in a table of that
  /// width. Returns the number of entries that they take.
  template <class Use>
  std::size_t for_each_code(int width, bool dc, const Use& use) const;
  void join_runs();

  std::optional<HuffmanCode> code_;
  std::array<SkipStep, kEntries> singles_;
  /// These two have a table for each width up to kIndexBits. The table of `w` bits starts at the index 2^w.
  /// A *lead* is how far all symbols of an entry but the last advance.
  std::array<SkipStep, 2 * kEntries> runs_;
  std::array<std::uint8_t, 2 * kEntries> leads_{};
};

}  // namespace stoker::daemon::jpeg

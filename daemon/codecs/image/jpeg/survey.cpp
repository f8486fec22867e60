#include "daemon/codecs/image/jpeg/survey.hpp"

#include <algorithm>

// A scan with no restart markers has only one known starting point. But a walk that starts at a wrong bit, or
// in the wrong block of an MCU, soon falls into step with the true blocks, as Huffman codes tend to. So
// several walks start at guessed positions. The first walk then goes on until it reaches a block at which the
// next one was too. From there on that walk's positions are the true ones. If the two never meet, the first
// walk does all the work, so a guess can only cost time.

namespace stoker::daemon::jpeg {
namespace {

using Walk = Stretch<std::uint32_t>;

/// A shorter part of a scan than this is not worth a guess.
constexpr std::uint64_t kLeastGuessedBits = 4096;
/// The first walk checks whether it has met the next one each time it has read this many bits.
constexpr std::uint64_t kBitsPerLook = 512;

/// Continues the true walk, whose positions start at `first`, until it has met the guessed one and taken its
/// positions over, or has passed it.
void join_walks(const Scan& scan, Walk& known, const std::uint32_t* first, const Walk& guessed,
                const std::uint32_t* guessed_first) {
  const StateMachine& machine = scan.machine();
  const std::uint32_t* ours = known.out - 1;
  const std::uint32_t* theirs = guessed.damage != nullptr ? guessed.damage : guessed_first;
  while (known.out < known.out_end && known.bit < guessed.bit && known.damage == nullptr) {
    while (ours < known.out && theirs < guessed.out) {
      if (*ours != *theirs) {
        ++(*ours < *theirs ? ours : theirs);
      } else if (machine.blocks_are_alike() ||
                 (ours - first) % machine.blocks() == (theirs - guessed_first) % machine.blocks()) {
        std::uint32_t* from = known.out - (known.out - ours);
        known.out =
            std::copy_n(theirs, std::min<std::int64_t>(guessed.out - theirs, known.out_end - from), from);
        known.bit = guessed.bit;
        known.state = guessed.state;
        return;
      } else {
        ++ours;
      }
    }
    known.bit_end = std::min(known.bit + kBitsPerLook, scan.bits() + 1);
    if (known.has_ended()) return;
    find_block_ends(machine, scan.data(), {&known, 1});
  }
}

bool is_whole(const Walk& walk) { return walk.out >= walk.out_end && walk.damage == nullptr; }

}  // namespace

bool Survey::run(const Frame& frame, Scan& scan) {
  room_ = 1 + scan.interval() * scan.machine().blocks() + kSpareEnds;
  walks_.clear();
  scan.machine().build_skip_tables(frame);
  if (!(scan.restarts().size() > 1 ? walk_intervals(scan) : walk_from_guesses(scan))) return false;
  find_checkpoints(frame, scan);
  return true;
}

bool Survey::walk_intervals(const Scan& scan) {
  const std::vector<std::uint32_t>& restarts = scan.restarts();
  positions_ = memory_.room<std::uint32_t>(std::ssize(restarts) * room_);
  for (std::int64_t i = 0; i < std::ssize(restarts); ++i) {
    std::uint32_t* first = positions_ + i * room_;
    *first = restarts[i];
    const std::int64_t blocks =
        std::min(scan.interval(), scan.mcus() - i * scan.interval()) * scan.machine().blocks();
    walks_.push_back({*first, scan.bits() + 1, first + 1, first + 1 + blocks});
  }
  find_block_ends(scan.machine(), scan.data(), walks_);
  for (std::size_t i = 0; i < walks_.size(); ++i) {
    if (!is_whole(walks_[i])) return false;
    const std::uint32_t end = walks_[i].out_end[-1];
    if (i + 1 < walks_.size() ? (end + 7) / 8 * 8 != restarts[i + 1] : end > scan.bits()) return false;
  }
  return true;
}

bool Survey::walk_from_guesses(const Scan& scan) {
  const std::uint64_t count = std::clamp<std::uint64_t>(scan.bits() / kLeastGuessedBits, 1, kInterleaved);
  positions_ = memory_.room<std::uint32_t>(static_cast<std::int64_t>(count) * room_);
  // The last walk stops short of the bits that pad the scan, which would look like damage to it.
  const std::uint64_t bits = scan.bits() - std::min<std::uint64_t>(scan.bits(), 128);
  for (std::uint64_t i = 0; i < count; ++i) {
    std::uint32_t* first = positions_ + i * room_;
    *first = static_cast<std::uint32_t>(bits * i / count);
    walks_.push_back({*first, bits * (i + 1) / count, first + 1, first + room_ - kSpareEnds});
  }
  find_block_ends(scan.machine(), scan.data(), walks_);
  Walk& known = walks_[0];
  for (std::uint64_t i = 1; i < count; ++i)
    join_walks(scan, known, positions_, walks_[i], positions_ + i * room_);
  known.bit_end = scan.bits() + 1;
  find_block_ends(scan.machine(), scan.data(), {&known, 1});
  return is_whole(known) && known.out_end[-1] <= scan.bits();
}

void Survey::find_checkpoints(const Frame& frame, const Scan& scan) {
  const StateMachine& machine = scan.machine();
  const std::int64_t luma_blocks = frame.luma_blocks();
  checkpoints_.resize(scan.mcus());
  for (std::int64_t mcu = 0; mcu < scan.mcus();) {
    const std::uint32_t* start = positions_ + mcu / scan.interval() * room_;
    std::array<int, kMaxComponents> dc{};
    for (const std::int64_t end = std::min(mcu + scan.interval(), scan.mcus()); mcu < end; ++mcu) {
      checkpoints_[mcu] = {*start,
                           {static_cast<std::int16_t>(dc[0]), static_cast<std::int16_t>(dc[1]),
                            static_cast<std::int16_t>(dc[2])}};
      const auto add = [&](int& sum, std::int64_t block) {
        sum = static_cast<std::int16_t>(sum + machine.dc_difference(block, word_at(scan.data(), *start++)));
      };
      for (std::int64_t block = 0; block < luma_blocks; ++block) add(dc[0], block);
      if (frame.count == 1) continue;
      add(dc[1], luma_blocks);
      add(dc[2], luma_blocks + 1);
    }
  }
}

}  // namespace stoker::daemon::jpeg

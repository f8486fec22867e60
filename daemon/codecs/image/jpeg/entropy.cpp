// These loops use no vectors, but are compiled for each target to use the shift instructions that come with
// AVX2.

#include "daemon/codecs/image/jpeg/entropy.hpp"

#include <array>
#include <type_traits>

#include "daemon/codecs/image/vector_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "daemon/codecs/image/jpeg/entropy.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stoker::daemon::jpeg::HWY_NAMESPACE {
namespace {

template <class Output>
constexpr bool kDecodes = std::is_same_v<Output, std::int16_t>;

/// A word holds this many steps. Without their values, it need only hold the last one's index.
template <class Output>
constexpr int kStepsPerWord = kDecodes<Output> ? 2 : 3;
static_assert(2 * HuffmanTable::kLongestStep <= 57 &&
              2 * SkipTable::kLongestStep + SkipTable::kIndexBits <= 57);

/// The part of a stretch that changes with each step.
template <class Output>
struct Reader {
  std::uint64_t bit;
  std::size_t state;
  Output* out;

  [[nodiscard]] HWY_INLINE const auto& look_up(const StateMachine& machine, std::uint64_t word) const {
    if constexpr (kDecodes<Output>) {
      return machine.table[state][word >> (64 - HuffmanTable::kIndexBits)];
    } else {
      return machine.skip_table[state][word >> (64 - SkipTable::kIndexBits)];
    }
  }

  template <class Step>
  HWY_INLINE void take(const StateMachine& machine, const Step& step, std::uint64_t word) {
    const std::size_t origin = machine.origin[state];
    state = origin + step.advance;
    bit += step.bits;
    if constexpr (kDecodes<Output>) {
      const std::int16_t last = step.last_value(word);
      out[machine.offset[origin + step.first_advance]] = step.first_value;
      out[machine.offset[state]] = last;
      out += machine.stride[state];
    } else {
      *out = static_cast<std::uint32_t>(bit);
      out += machine.ends[state];
    }
  }
};

/// Takes a step that is not in the table, or else notes the damage.
template <class Output>
HWY_NOINLINE void take_rare_step(const StateMachine& machine, const std::uint8_t* scan,
                                 Stretch<Output>& stretch) {
  if (stretch.has_ended()) return;
  const std::uint64_t word = word_at(scan, stretch.bit);
  const HuffmanStep step = machine.search(stretch.state, word);
  Reader<Output> reader{stretch.bit, stretch.state, stretch.out};
  if (step.bits != 0) {
    reader.take(machine, step, word);
  } else {
    stretch.damage = stretch.out;
    reader.take(machine,
                HuffmanStep{.bits = 1, .advance = HuffmanStep::kEnd, .first_advance = HuffmanStep::kEnd}, 0);
  }
  stretch.bit = reader.bit;
  stretch.state = reader.state;
  stretch.out = reader.out;
}

/// Takes a step of each stretch in turn, until one of them has ended or needs a rare step. Returns the index
/// of that one. Taking a whole word's steps of one stretch at a time is slower, since the core then overlaps
/// less of their work.
template <std::size_t kCount, class Output>
HWY_INLINE std::size_t take_steps(const StateMachine& machine, const std::uint8_t* scan,
                                  const Stretch<Output>* stretches,
                                  std::array<Reader<Output>, kCount>& readers) {
  while (true) {
    std::array<std::uint64_t, kCount> words;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kCount; ++i) {
      if (HWY_UNLIKELY(readers[i].bit >= stretches[i].bit_end || readers[i].out >= stretches[i].out_end))
        return i;
      words[i] = word_at(scan, readers[i].bit);
    }
#pragma GCC unroll 4
    for (int left = kStepsPerWord<Output>; left > 0; --left) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kCount; ++i) {
        const auto& step = readers[i].look_up(machine, words[i]);
        const std::uint64_t bits = step.bits;
        readers[i].take(machine, step, words[i]);
        words[i] <<= bits;
        // A stretch waits at a code that its table lacks, so one check for each word is enough.
        if (left == 1 && HWY_UNLIKELY(bits == 0)) return i;
        if (kCount == 1 && readers[i].out >= stretches[i].out_end) return i;
      }
    }
  }
}

/// Runs take_steps on copies of the stretches, which can stay in registers.
template <std::size_t kCount, class Output>
HWY_NOINLINE std::size_t read_in_turn(const StateMachine& machine, const std::uint8_t* scan,
                                      Stretch<Output>* stretches) {
  std::array<Reader<Output>, kCount> readers;
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kCount; ++i)
    readers[i] = {stretches[i].bit, stretches[i].state, stretches[i].out};
  const std::size_t stopped = take_steps(machine, scan, stretches, readers);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kCount; ++i) {
    stretches[i].bit = readers[i].bit;
    stretches[i].state = readers[i].state;
    stretches[i].out = readers[i].out;
  }
  return stopped;
}

template <class Output>
void read_stretches(const StateMachine& machine, const std::uint8_t* scan,
                    std::span<Stretch<Output>> stretches) {
  constexpr std::array<decltype(&read_in_turn<1, Output>), kInterleaved> kByCount{
      read_in_turn<1, Output>, read_in_turn<2, Output>, read_in_turn<3, Output>, read_in_turn<4, Output>};
  std::array<Stretch<Output>, kInterleaved> active;
  std::array<Stretch<Output>*, kInterleaved> originals{};
  std::size_t count = 0;
  for (auto next = stretches.begin();;) {
    for (; count < active.size() && next != stretches.end(); ++next) {
      if (next->has_ended()) continue;
      originals[count] = &*next;
      active[count++] = *next;
    }
    if (count == 0) return;
    const std::size_t stopped = kByCount[count - 1](machine, scan, active.data());
    take_rare_step(machine, scan, active[stopped]);
    if (!active[stopped].has_ended()) continue;
    *originals[stopped] = active[stopped];
    originals[stopped] = originals[--count];
    active[stopped] = active[count];
  }
}

void find_ends(const StateMachine& machine, const std::uint8_t* scan,
               std::span<Stretch<std::uint32_t>> stretches) {
  read_stretches(machine, scan, stretches);
}

void decode(const StateMachine& machine, const std::uint8_t* scan,
            std::span<Stretch<std::int16_t>> stretches) {
  read_stretches(machine, scan, stretches);
}

}  // namespace
}  // namespace stoker::daemon::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::daemon::jpeg {

HWY_EXPORT(find_ends);
HWY_EXPORT(decode);

void find_block_ends(const StateMachine& machine, const std::uint8_t* scan,
                     std::span<Stretch<std::uint32_t>> stretches) {
  HWY_DYNAMIC_DISPATCH(find_ends)(machine, scan, stretches);
}

void decode_blocks(const StateMachine& machine, const std::uint8_t* scan,
                   std::span<Stretch<std::int16_t>> stretches) {
  HWY_DYNAMIC_DISPATCH(decode)(machine, scan, stretches);
}

}  // namespace stoker::daemon::jpeg
#endif

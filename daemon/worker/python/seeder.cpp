#include "daemon/worker/python/seeder.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/random.hpp"

namespace stoker::daemon {
namespace {

constexpr std::size_t kStateBytes = 624 * sizeof(std::uint32_t);

/// Fills a Mersenne Twister's state with the next draws.
[[gnu::always_inline]] inline void draw_words(std::byte* words, common::Draws& draws) {
  // A local copy cannot alias the words, which lets the compiler vectorise the loop.
  common::Draws local = draws;
  for (std::size_t at = 0; at < kStateBytes; at += sizeof(std::uint64_t)) {
    const std::uint64_t bits = local.bits();
    std::memcpy(words + at, &bits, sizeof(bits));
  }
  draws = local;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void draw_words_with_avx2(std::byte* words, common::Draws& draws) {
  draw_words(words, draws);
}
#endif

/// Runs draw_words with AVX2 if the processor has it. The attribute target_clones would do the same, but it
/// crashes GCC 12 in a build with link-time optimisation.
void draw_state(std::byte* words, common::Draws& draws) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return draw_words_with_avx2(words, draws);
#endif
  draw_words(words, draws);
}

}  // namespace

Seeder::Seeder(std::uintptr_t python, std::uintptr_t numpy, nanobind::object reset,
               const nanobind::list& others)
    : reset_(std::move(reset)), others_(others) {
  if (python != 0)
    twisters_.push_back({std::bit_cast<std::byte*>(python + sizeof(int)), std::bit_cast<int*>(python)});
  if (numpy != 0)
    twisters_.push_back({std::bit_cast<std::byte*>(numpy), std::bit_cast<int*>(numpy + kStateBytes)});
}

void Seeder::seed(std::uint64_t key) const {
  if (std::any_of(twisters_.begin(), twisters_.end(), [](const Twister& each) { return *each.index != 0; }))
    reset_();
  // The stream for a seed never changes, so neither may the order of these draws.
  common::Draws draws(key);
  const std::uint64_t seed = draws.bits() >> 32U;
  for (const Twister& twister : twisters_) {
    draw_state(twister.words, draws);
    *twister.index = 0;
  }
  for (const nanobind::handle other : others_) other(seed);
}

}  // namespace stoker::daemon

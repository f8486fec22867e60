#include "daemon/audio/log_mel.hpp"

#include "common/random.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/images/instruction_sets.hpp"

namespace stoker::test {

TEST_CASE("every instruction set gives the same spectrograms") {
  common::Draws draws(1);
  std::vector<float> clip(4321);
  for (float& value : clip) value = static_cast<float>(draws.below(2001)) / 1000 - 1;
  const auto results = [&] {
    std::vector<float> all;
    const auto keep = [&](std::span<const float> values) {
      all.insert(all.end(), values.begin(), values.end());
    };
    keep(daemon::LogMel(daemon::kWhisperMels).for_whisper(clip));
    for (const std::int64_t size : {400, 2 * 3 * 7 * 11, 255})
      keep(daemon::LogMel({size, 100, 40, 8000}).plain(clip));
    return all;
  };
  require_same_on_every_target(results);
}

}  // namespace stoker::test

#include "daemon/audio/log_mel.hpp"

#include <hwy/targets.h>

#include "common/random.hpp"
#include "tests/support/catch.hpp"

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
  const std::vector<float> best = results();
  for (std::int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets);
    const bool same = results() == best;
    hwy::SetSupportedTargetsForTest(0);
    INFO(hwy::TargetName(targets & -targets));
    CHECK(same);
  }
}

}  // namespace stoker::test

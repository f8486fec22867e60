#include "client/src/queue/notices.hpp"

#include "tests/support/catch.hpp"

namespace stoker::client {
namespace {

/// Returns whether the last report is shown. Each comes with the number of times that it is repeated, at ten
/// a second.
bool last_is_shown(const std::vector<std::pair<std::string, int>>& reports) {
  LongSteps steps;
  bool shown = false;
  for (const auto& [report, count] : reports) {
    for (int repeat = 0; repeat < count; ++repeat) shown = steps.is_long(report, common::Seconds(0.1));
  }
  return shown;
}

}  // namespace

TEST_CASE("progress is shown for a long step, and not for a quick step of a slow open") {
  CHECK_FALSE(last_is_shown({{"", 50}, {"reserving the ring: 0 B of 1 MiB", 2}}));
  CHECK_FALSE(last_is_shown({{"scanning a", 50}, {"reserving the ring: 0 B of 1 MiB", 2}}));
  CHECK_FALSE(last_is_shown({{"checking a", 2}, {"scanning a", 50}, {"checking b", 2}}));
  CHECK(last_is_shown({{"scanning a: 1 files", 6}, {"scanning a: 2 files", 6}}));
  CHECK(last_is_shown({{"inflating a", 6}, {"indexing a", 6}, {"inflating b", 6}}));
}

}  // namespace stoker::client

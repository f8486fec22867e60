#include "daemon/supervisor/oom_evidence.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::daemon {

using common::Seconds;
using test::write_file;

TEST_CASE("a counted OOM kill explains one death, and only a recent one") {
  const test::TempDir root;
  write_file(root / "sys/fs/cgroup/memory.events", "oom_kill 4\n");
  OomEvidence evidence{common::Resources(root.path())};
  CHECK_FALSE(evidence.take_kill());
  write_file(root / "sys/fs/cgroup/memory.events", "oom_kill 5\n");
  evidence.tick(Seconds(5));
  CHECK(evidence.take_kill());
  CHECK_FALSE(evidence.take_kill());
  write_file(root / "sys/fs/cgroup/memory.events", "oom_kill 6\n");
  evidence.tick(Seconds(5));
  evidence.tick(Seconds(5));
  CHECK_FALSE(evidence.take_kill());
}

}  // namespace stoker::daemon

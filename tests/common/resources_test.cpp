#include "common/resources.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/support.hpp"

namespace stoker::common {

using test::write_file;

TEST_CASE("version 2 cgroups limit memory and CPUs, from any ancestor") {
  const test::TempDir root;
  write_file(root / "proc/meminfo", "MemTotal: 8000000 kB\nMemAvailable: 4000000 kB\n");
  write_file(root / "proc/self/cgroup", "0::/job/step\n");
  write_file(root / "sys/fs/cgroup/job/step/memory.max", "max\n");
  write_file(root / "sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  const Resources resources(root.path());
  CHECK(resources.available_memory().bytes == 4096000000);
  CHECK(resources.usable_cpus(64) == 64);

  write_file(root / "sys/fs/cgroup/job/memory.max", "1048576\n");
  write_file(root / "sys/fs/cgroup/job/memory.current", "900000\n");
  write_file(root / "sys/fs/cgroup/job/memory.stat", "inactive_file 200000\nactive_file 100000\n");
  write_file(root / "sys/fs/cgroup/job/cpu.max", "150000 100000\n");
  CHECK(resources.available_memory().bytes == 448576);
  CHECK(resources.available_memory().limited_by == "the cgroup's limit of 1.0 MiB");
  CHECK(resources.usable_cpus(64) == 2);
  CHECK(resources.usable_cpus(1) == 1);
}

TEST_CASE("version 1 cgroups are found where a container sees only its own") {
  const test::TempDir root;
  write_file(root / "proc/self/cgroup",
             "5:cpuset:/x\n4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/\n");
  write_file(root / "sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  write_file(root / "sys/fs/cgroup/memory/memory.usage_in_bytes", "2000\n");
  write_file(root / "sys/fs/cgroup/memory/memory.oom_control", "oom_kill_disable 0\noom_kill 7\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  write_file(root / "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  const Resources resources(root.path());
  CHECK(resources.available_memory().bytes == 3000);
  CHECK(resources.usable_cpus(64) == 3);
  CHECK(resources.oom_kills() == 7);
}

}  // namespace stoker::common

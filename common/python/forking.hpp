#pragma once

#include <nanobind/nanobind.h>

#include <functional>

namespace stoker::common {

/// Calls `fork`, which returns 0 in the child, and tells the interpreter before and after it as os.fork does.
inline int fork_interpreter(const std::function<int()>& fork) {
  const nanobind::gil_scoped_acquire gil;
  PyOS_BeforeFork();
  int pid = -1;
  try {
    pid = fork();
  } catch (...) {
    PyOS_AfterFork_Parent();
    throw;
  }
  pid == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
  return pid;
}

}  // namespace stoker::common

#pragma once

#include <pthread.h>
#include <unistd.h>

namespace stoker::client {

/// Returns getpid() without a system call, several of which would be a good part of a small batch's time.
inline int process_id() {
  static int id = ::getpid();
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { id = ::getpid(); });
  return id;
}

}  // namespace stoker::client

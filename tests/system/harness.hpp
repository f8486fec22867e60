#pragma once

#include <functional>
#include <stoker/stoker.hpp>
#include <string>
#include <vector>

#include "common/fd.hpp"
#include "proto/status.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {

/// A forked child that runs `body`. It is killed, if need be, and reaped at the end of the scope.
class Child {
 public:
  explicit Child(const std::function<int()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] int pid() const { return pid_; }
  /// Its exit code, or 128 + the signal that ended it.
  int wait();

 private:
  int pid_;
  bool reaped_ = false;
};

/// Replaces this process with one of the programs that were built.
int exec(const std::vector<std::string>& command);

struct Result {
  int code = 0;
  std::string out;
  std::string err;
};

/// A socket, a cache and a folder of the test's own. Any daemon there is ended with it.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();

  std::filesystem::path operator/(const std::filesystem::path& name) const { return folder_ / name; }

  /// Runs `body` in a child, and gives what it printed.
  [[nodiscard]] Result capture(const std::function<int()>& body) const;
  [[nodiscard]] Result run(const std::vector<std::string>& command) const;

  /// Samples of 4 x 4 x 1, whose label is their id and whose pixels are all the id's lowest byte.
  [[nodiscard]] Source numbers(std::uint32_t count) const;
  /// A folder of JPEGs of noise, of many sizes, in two classes. Sample 7 is `photo(7)`.
  [[nodiscard]] Source photos(int count) const;
  [[nodiscard]] std::filesystem::path photo(int id) const;
  /// Makes every read of that photo block.
  void block(int id) const;

 private:
  TempDir folder_;
  ScopedVariable socket_;
  ScopedVariable cache_;
  ScopedVariable daemon_;
};

/// The training recipe, to 32 x 32.
std::map<std::string, std::vector<Op>> recipe();

proto::Status status();
/// Of every process that the daemon has started.
std::vector<int> children_of(int daemon);
/// Whether the process has gone, or is dead and waits for init to reap it.
bool gone(int pid);
/// Waits for that to be true of them all, and says whether it came true in time.
bool all_gone(const std::vector<int>& pids);
bool holds_a_ring(int pid);

/// Whether /dev/shm comes to have no segment of Stoker's. Another test may have just made one, and be about
/// to unlink it.
bool no_named_segment();

/// Signals a process that the test started, itself or through its daemon.
void send(int pid, int signal);
/// Returns once its workers have followed it: until then, they could serve a whole pass.
void kill_daemon();

std::vector<std::int64_t> labels(const Batch& batch);
/// The labels of one pass.
std::vector<std::int64_t> labels(Loader& loader);
std::vector<std::int64_t> counting(std::int64_t count);
/// The ids, validity and tensors of one pass, batch by batch.
std::vector<std::string> contents(Loader& loader);
/// Reads pass after pass until the queue is killed.
QueueKilled read_until_killed(Loader& loader);

}  // namespace stoker::test

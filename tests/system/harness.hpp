#pragma once

#include <functional>
#include <stoker/stoker.hpp>
#include <string>
#include <vector>

#include "common/fd.hpp"
#include "proto/status.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {

/// A forked child that runs `body`. The destructor kills it if it still runs, and reaps it.
class Child {
 public:
  explicit Child(const std::function<int()>& body);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] int pid() const { return pid_; }
  /// Waits for the child. Returns its exit code, or 128 + the signal that ended it.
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

/// Gives a test its own socket, cache and folder. The destructor ends any daemon on that socket.
class Sandbox {
 public:
  Sandbox();
  ~Sandbox();

  std::filesystem::path operator/(const std::filesystem::path& name) const { return folder_ / name; }

  /// Runs `body` in a child, and returns its exit code and what it printed.
  [[nodiscard]] Result capture(const std::function<int()>& body) const;
  [[nodiscard]] Result run(const std::vector<std::string>& command) const;

  /// Returns a source of 4 x 4 x 1 samples. Each has its id as its label, and the id's lowest byte in every
  /// pixel.
  [[nodiscard]] Source numbers(std::uint32_t count) const;
  /// Returns a folder of noisy JPEGs of many sizes, in two classes. The file of sample 7 is `photo(7)`.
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

/// Returns the usual ops for training on photos, with an output of 32 x 32.
std::map<std::string, std::vector<Op>> training_ops();

proto::Status status();
/// Returns the pid of every process that the daemon has started.
std::vector<int> children_of(int daemon);
/// Returns whether the process has gone, or is dead and waits for init to reap it.
bool gone(int pid);
/// Waits for all the processes to be gone, and returns whether they went in time.
bool all_gone(const std::vector<int>& pids);
bool holds_a_ring(int pid);

/// Waits until /dev/shm has no segment of Stoker's, and returns whether that happened. It has to wait,
/// because another test may have just made one and be about to unlink it.
bool no_named_segment();

/// Signals a process that the test started, itself or through its daemon.
void send(int pid, int signal);
/// Kills the daemon, and waits for its workers to die too, since until then they could serve a whole pass.
void kill_daemon();

std::vector<std::int64_t> labels(const Batch& batch);
/// Returns the labels of one pass.
std::vector<std::int64_t> labels(Loader& loader);
std::vector<std::int64_t> counting(std::int64_t count);
/// Returns the ids, validity and tensors of one pass, batch by batch.
std::vector<std::string> contents(Loader& loader);
/// Reads pass after pass until the queue is killed.
QueueKilled read_until_killed(Loader& loader);

}  // namespace stoker::test

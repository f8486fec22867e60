#include "client/src/queue/snapshot.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <thread>

#include "client/src/queue/process_id.hpp"
#include "common/clock.hpp"
#include "common/errors.hpp"
#include "common/processes.hpp"
#include "common/socket.hpp"

namespace stoker::client {
namespace {

/// This is longer than the supervisor's grace period, after which the template ends its workers and itself.
constexpr common::Seconds kExitTimeout(5);

/// A ring's path begins with one of these.
constexpr std::array<std::string_view, 2> kRingPaths{"/dev/shm/stoker-ring-", "/memfd:stoker-ring"};

std::string target_of(int fd) {
  std::error_code ignored;
  return std::filesystem::read_symlink(proto::concat("/proc/self/fd/", fd), ignored);
}

bool is_ring(int fd) {
  const std::string target = target_of(fd);
  return std::ranges::any_of(kRingPaths, [&](std::string_view path) { return target.starts_with(path); });
}

/// Returns whether a descriptor is a ring, a lock or a job of some queue, or a socket to a daemon.
bool belongs_to_a_queue(int fd) {
  if (is_ring(fd) || target_of(fd).starts_with("/memfd:stoker-")) return true;
  ucred peer{};
  socklen_t size = sizeof(peer);
  return ::getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         common::read_file(proto::concat("/proc/", peer.pid, "/comm")) == "stokerd\n";
}

/// The objects that own the descriptors and mappings still exist in the child. So each descriptor and each
/// range of addresses stays taken, by a placeholder.
void release_other_queues(int kept_fd, const std::vector<std::shared_ptr<SlotReaders>>& held) {
  const common::Fd placeholder = common::open_file("/dev/null", O_RDONLY);
  std::vector<int> fds = common::open_descriptors();
  std::erase_if(fds, [&](int fd) { return fd <= STDERR_FILENO || fd == kept_fd || !belongs_to_a_queue(fd); });
  const bool has_open_ring = std::ranges::any_of(fds, is_ring);
  for (const int fd : fds) ::dup3(placeholder.get(), fd, O_CLOEXEC);
  // Listing the mappings takes milliseconds. It is needless if all rings are closed, since only the held
  // batches are then mapped.
  if (!has_open_ring) return;
  for (const common::AddressRange& ring : common::mappings_of(kRingPaths)) {
    const bool has_batch = std::ranges::any_of(held, [&](const auto& readers) {
      const auto address = reinterpret_cast<std::uintptr_t>(readers->batch.load());
      return address >= ring.begin && address < ring.end;
    });
    if (has_batch) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel has listed the address as a number.
    std::ignore = ::mmap(reinterpret_cast<void*>(ring.begin), ring.end - ring.begin, PROT_NONE,
                         MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  }
}

/// The child must not run the trainer's signal handlers before it has replaced them.
int fork_with_signals_blocked() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const int pid = ::fork();
  if (pid == 0) return 0;
  const int error = errno;
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  if (pid < 0) common::throw_errno("cannot fork the trainer to start the workers");
  return pid;
}

}  // namespace

Snapshot::Snapshot(const AroundFork& around_fork, int kept_fd, const std::function<int(int, int)>& run)
    : ids_{.trainer = process_id()} {
  auto [ours, theirs] = common::socket_pair();
  ids_.pid = around_fork([this] {
    inherited_batches_ = SlotReaders::leased();
    for (const auto& readers : inherited_batches_) ++readers->snapshots;
    return fork_with_signals_blocked();
  });
  if (ids_.pid == 0) {
    // The child never returns into the trainer's code, and runs none of its exit handlers.
    try {
      ours.reset();
      release_other_queues(kept_fd, inherited_batches_);
      ::_exit(run(theirs.release(), ids_.trainer));
    } catch (const std::exception& error) {
      common::write_all(STDERR_FILENO,
                        proto::concat("stoker: cannot start the workers: ", error.what(), "\n"));
      ::_exit(1);
    }
  }
  socket_ = std::move(ours);
}

bool Snapshot::kill_if_deadlocked() {
  std::vector<int> pids = common::children_of(ids_.pid);
  pids.push_back(ids_.pid);
  return std::ranges::any_of(
      pids, [this](int pid) { return watches_[pid].look(pid) && ::kill(pid, SIGKILL) == 0; });
}

bool Snapshot::has_died() const {
  siginfo_t info{};
  return ::waitid(P_PID, static_cast<id_t>(ids_.pid), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

Snapshot::~Snapshot() {
  if (process_id() != ids_.trainer) return;
  ::shutdown(socket_.get(), SHUT_RDWR);
  const auto deadline = common::Clock::now() + kExitTimeout;
  // A program that ignores SIGCHLD, or reaps every child, gets ECHILD here.
  while (::waitpid(ids_.pid, nullptr, WNOHANG) == 0) {
    const auto now = common::Clock::now();
    if (now >= deadline) ::kill(ids_.pid, SIGKILL);
    // A process that is stuck in the kernel must not hang the trainer.
    if (now >= deadline + common::Seconds(1)) break;
    std::this_thread::sleep_for(std::chrono::microseconds(500));
  }
  for (const auto& readers : inherited_batches_) --readers->snapshots;
}

}  // namespace stoker::client

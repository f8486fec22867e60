#include "common/spawn.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <system_error>

#include "common/fd.hpp"

namespace stoker::common {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = const_cast<char*>(strings[i].c_str());
  return pointers;
}

int spawn(const std::vector<std::string>& words, const SpawnOptions& options) {
  const int count = static_cast<int>(options.descriptors.size());
  // The copies lie above all the child's numbers, so that placing one cannot overwrite another.
  std::vector<Fd> copies;
  copies.reserve(count);
  for (const std::optional<int>& given : options.descriptors) {
    copies.push_back(given ? Fd::checked(::fcntl(*given, F_DUPFD_CLOEXEC, count), "cannot start " + words[0])
                           : Fd());
  }
  const std::vector<char*> arguments = pointers_to(words);
  const std::vector<char*> variables = pointers_to(options.environment);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int number = 0; number < count; ++number) {
    copies[number] ? ::posix_spawn_file_actions_adddup2(&actions, copies[number].get(), number)
                   : ::posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0);
  }
  ::posix_spawn_file_actions_addclosefrom_np(&actions, count);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  if (!options.blocks_signals) sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                (options.leads_group ? POSIX_SPAWN_SETPGROUP : 0)));
  pid_t pid = 0;
  const int error =
      ::posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), variables.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category());
  return pid;
}

std::optional<int> wait_for_child(int pid) {
  int status = 0;
  while (::waitpid(pid, &status, 0) < 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return status;
}

std::optional<int> kill_child(int pid, bool leads_group) {
  siginfo_t info{};
  if (::waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return std::nullopt;
  ::kill(leads_group ? -pid : pid, SIGKILL);
  return wait_for_child(pid);
}

void die_with_parent(int parent) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
}

std::vector<std::string> current_environment() {
  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) variables.emplace_back(*each);
  return variables;
}

}  // namespace stoker::common

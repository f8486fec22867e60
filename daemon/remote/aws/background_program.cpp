#include "daemon/remote/aws/background_program.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <system_error>

#include "proto/ascii.hpp"

namespace stoker::daemon {
namespace {

constexpr std::size_t kLargestOutput = std::size_t{1} << 20U;
constexpr int kShellSocket = 3;

/// A shell runs the program, and has a socket to this process. It sends the exit code there, because a
/// dataset's code may ignore SIGCHLD or reap every child. When the socket closes, the shell kills its process
/// group. A parent-death signal would not reach the program's children, and would fire when the starting
/// thread ends.
constexpr const char* kWatchScript =
    R"({ (exec "$@" 3>&-); echo $? >&3; } & read -r line <&3; kill -s KILL 0)";

void check_started(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category());
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& each : strings) pointers.push_back(each.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Starts the shell in a process group of its own, with none of this process's descriptors or signal
/// settings.
int spawn_shell(std::vector<std::string>& words, std::vector<std::string>& environment, int output,
                int socket) {
  words.insert(words.begin(), {"sh", "-c", kWatchScript, "sh"});
  const std::vector<char*> arguments = null_terminated(words);
  const std::vector<char*> variables = null_terminated(environment);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, socket, kShellSocket);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_addclosefrom_np(&actions, kShellSocket + 1);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  ::posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  ::posix_spawnattr_setsigdefault(&attributes, &signals);
  ::posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int error = ::posix_spawn(&pid, "/bin/sh", &actions, &attributes, arguments.data(), variables.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  check_started(error);
  return pid;
}

}  // namespace

BackgroundProgram::BackgroundProgram(std::vector<std::string> words, std::vector<std::string> environment) {
  std::array<int, 2> ends{};
  check_started(::pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno);
  output_pipe_.reset(ends[0]);
  const common::Fd their_output(ends[1]);
  ::fcntl(output_pipe_.get(), F_SETFL, O_NONBLOCK);
  check_started(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno);
  shell_socket_.reset(ends[0]);
  const common::Fd their_socket(ends[1]);
  shell_ = spawn_shell(words, environment, their_output.get(), their_socket.get());
}

BackgroundProgram::~BackgroundProgram() {
  // The pid may name another process unless the shell is still a child of this one.
  siginfo_t info{};
  if (::waitid(P_PID, shell_, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return;
  ::kill(-shell_, SIGKILL);
  while (::waitpid(shell_, nullptr, 0) < 0 && errno == EINTR) continue;
}

std::optional<int> BackgroundProgram::poll() {
  // The code is read first, so that all the output of a program that has ended is in the pipe.
  std::array<char, 16> code{};
  const ssize_t code_size = ::recv(shell_socket_.get(), code.data(), code.size(), MSG_DONTWAIT);
  std::array<char, 4096> piece{};
  for (ssize_t size = 0; (size = ::read(output_pipe_.get(), piece.data(), piece.size())) > 0;) {
    if (output_.append(piece.data(), size).size() > kLargestOutput) return kStopped;
  }
  if (code_size < 0) return std::nullopt;
  const std::string_view text(code.data(), code_size);
  return proto::whole_number<int>(proto::trimmed(text)).value_or(kStopped);
}

}  // namespace stoker::daemon

#include "daemon/remote/aws/background_program.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "common/spawn.hpp"
#include "proto/ascii.hpp"

namespace stoker::daemon {
namespace {

constexpr std::size_t kLargestOutput = std::size_t{1} << 20U;

/// A shell runs the program, and has a socket to this process. It sends the exit code there, because a
/// dataset's code may ignore SIGCHLD or reap every child. When the socket closes, the shell kills its process
/// group. A parent-death signal would not reach the program's children, and would fire when the starting
/// thread ends.
constexpr const char* kWatchScript =
    R"({ (exec "$@" 3>&-); echo $? >&3; } & read -r line <&3; kill -s KILL 0)";

void check_started(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category());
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
  words.insert(words.begin(), {"/bin/sh", "-c", kWatchScript, "sh"});
  shell_ = common::spawn(words,
                         {.environment = std::move(environment),
                          .descriptors = {std::nullopt, their_output.get(), std::nullopt, their_socket.get()},
                          .leads_group = true});
}

BackgroundProgram::~BackgroundProgram() { common::kill_child(shell_, true); }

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

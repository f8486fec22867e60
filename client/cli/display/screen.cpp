#include "client/cli/display/screen.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>

namespace stoker::cli {

Screen::Screen() {
  sigset_t held;
  sigemptyset(&held);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH}) sigaddset(&held, signal);
  signals_ =
      common::Fd::checked(::signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK), "cannot wait for signals");
  ::sigprocmask(SIG_BLOCK, &held, &blocked_before_);
  enter();
}

Screen::~Screen() {
  leave();
  ::sigprocmask(SIG_SETMASK, &blocked_before_, nullptr);
}

void Screen::enter() {
  if (termios modes{}; ::tcgetattr(STDIN_FILENO, &modes) == 0) {
    saved_modes_ = modes;
    modes.c_lflag &= ~static_cast<tcflag_t>(ECHO | ICANON);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &modes);
  }
  // Switch to the alternate screen, and hide the cursor.
  common::write_all(STDOUT_FILENO, "\033[?1049h\033[?25l");
}

void Screen::leave() const {
  common::write_all(STDOUT_FILENO, "\033[?25h\033[?1049l");
  if (saved_modes_) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &*saved_modes_);
}

void Screen::suspend() {
  leave();
  ::raise(SIGSTOP);
  enter();
}

int Screen::rows() {
  winsize size{};
  return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 ? size.ws_row : 24;
}

void Screen::draw(const std::vector<std::string>& lines) {
  // Each row is erased just before it is written, since clearing them all first would flicker.
  std::string frame;
  for (std::size_t row = 0; row < static_cast<std::size_t>(rows()); ++row)
    frame += "\033[" + std::to_string(row + 1) + ";1H\033[K" + (row < lines.size() ? lines[row] : "");
  common::write_all(STDOUT_FILENO, frame);
}

bool Screen::wait(common::Seconds time) {
  std::array<pollfd, 2> sources{{{signals_.get(), POLLIN, 0}, {saved_modes_ ? STDIN_FILENO : -1, POLLIN, 0}}};
  ::poll(sources.data(), sources.size(), static_cast<int>(time.count() * 1000));
  for (signalfd_siginfo signal{}; ::read(signals_.get(), &signal, sizeof(signal)) > 0;) {
    if (signal.ssi_signo == SIGTSTP) suspend();
    if (signal.ssi_signo != SIGTSTP && signal.ssi_signo != SIGWINCH) return false;
    sources[1].revents = 0;
  }
  char key = 0;
  return sources[1].revents == 0 || (::read(STDIN_FILENO, &key, 1) == 1 && key != 'q' && key != 'Q');
}

}  // namespace stoker::cli

#include "client/src/queue/notices.hpp"

#include <unistd.h>

#include "client/src/queue/hooks.hpp"
#include "common/fd.hpp"
#include "proto/text.hpp"

namespace stoker::client {

using namespace std::chrono_literals;
using proto::concat;
using proto::one_line;
using proto::printable;

void print_warning(const std::string& text) {
  common::write_all(STDERR_FILENO, concat("stoker: warning: ", printable(text), "\n"));
}

void PendingWarnings::flush(const std::function<void(const std::string&)>& warn) {
  for (; !pending_.empty(); pending_.pop_front()) {
    if (++pending_.front().tries <= 2) warn(pending_.front().text);
  }
}

bool LongSteps::is_long(const std::string& report, common::Seconds elapsed) {
  spent_[last_step_] += elapsed;
  last_step_ = report.substr(0, report.find(' '));
  return spent_[last_step_] >= 1s;
}

ProgressLine::ProgressLine()
    : terminal_(::isatty(STDERR_FILENO) == 1), due_(common::Clock::now() + (terminal_ ? 300ms : 1000ms)) {}

void ProgressLine::show(const std::string& text) {
  if (text.empty() || common::Clock::now() < due_) return;
  if (terminal_) {
    // Wrapping is off while it is written, since a line that wrapped could not be taken back.
    common::write_all(STDERR_FILENO, concat("\r\033[K\033[?7lstoker: ", one_line(text), "\033[?7h"));
    shown_ = true;
  } else {
    common::write_all(STDERR_FILENO, concat("stoker: ", one_line(text), "\n"));
    due_ = common::Clock::now() + 10s;
  }
}

void ProgressLine::clear() {
  if (std::exchange(shown_, false)) common::write_all(STDERR_FILENO, "\r\033[K");
}

}  // namespace stoker::client

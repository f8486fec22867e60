#include "client/cli/display/progress_bar.hpp"

#include <unistd.h>

#include <csignal>
#include <iomanip>

#include "client/cli/display/terminal.hpp"
#include "common/fd.hpp"

namespace stoker::cli {
namespace {

void clear_line_and_die(int signal) {
  common::write_all(STDERR_FILENO, "\r\033[K");
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::string time_left(double seconds) {
  const auto whole = static_cast<std::int64_t>(std::min(seconds, 1e9)) + 1;
  if (whole < 120) return proto::concat(whole, " s left");
  return whole < 7200 ? proto::concat(whole / 60, " min left") : proto::concat(whole / 3600, " hours left");
}

}  // namespace

void clear_progress_on_signal() {
  if (!interactive(STDERR_FILENO)) return;
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGPIPE}) {
    if (std::signal(signal, clear_line_and_die) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

void ProgressBar::show(std::uint64_t done, std::uint64_t total, std::uint64_t bad) {
  const common::Clock::time_point now = common::Clock::now();
  if (now < due_) return;
  due_ = now + std::chrono::milliseconds(100);
  if (!interactive(STDERR_FILENO)) return;
  if (total == 0)
    return line_.show(proto::concat(with_commas(done), " samples so far, ", with_commas(bad), " bad"));
  const double fraction = static_cast<double>(done) / static_cast<double>(total);
  std::string figures = proto::concat(std::setw(3), static_cast<int>(fraction * 100), "% ", with_commas(done),
                                      " of ", with_commas(total), ", ", with_commas(bad), " bad");
  if (done > 0)
    figures += ", " + time_left(common::Seconds(now - start_).count() * (1 - fraction) / fraction);
  // The line starts with the program's name. The bar's width is steady, whatever the figures are.
  const int room = terminal_columns(STDERR_FILENO) - 9;
  const auto width = static_cast<std::size_t>(std::clamp(room - 52, 5, 40));
  std::string bar(static_cast<std::size_t>(fraction * static_cast<double>(width)), '#');
  bar.resize(width, '.');
  line_.show(fit(proto::concat("[", bar, "] ", figures), room));
}

}  // namespace stoker::cli

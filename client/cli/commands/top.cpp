#include <unistd.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/daemon_requests.hpp"
#include "client/cli/display/screen.hpp"
#include "client/cli/display/status_text.hpp"
#include "client/cli/display/terminal.hpp"

namespace stoker::cli {
namespace {

/// Remembers each queue's rates in the latest frames.
class RateHistory {
 public:
  void record(const proto::Status& status) {
    constexpr std::size_t kFrames = 40;
    std::map<std::uint64_t, std::deque<double>> kept;
    for (const proto::QueueStatus& queue : status.queues) {
      std::deque<double>& rates = kept[queue.id] = std::move(rates_[queue.id]);
      rates.push_back(queue.samples_per_second);
      if (rates.size() > kFrames) rates.pop_front();
    }
    rates_ = std::move(kept);
  }

  [[nodiscard]] std::string chart(const proto::QueueStatus& queue) const {
    constexpr std::array kBars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const std::deque<double>& rates = rates_.at(queue.id);
    const double most = std::max(std::ranges::max(rates), 1e-9);
    std::string bars;
    for (const double rate : rates)
      bars += kBars.at(static_cast<std::size_t>(std::clamp(rate / most, 0.0, 1.0) * (kBars.size() - 0.5)));
    return bars;
  }

 private:
  std::map<std::uint64_t, std::deque<double>> rates_;
};

/// Fits the status into `rows` lines. It drops past errors and workers' rows first, so that every queue
/// shows.
std::vector<Line> frame_within(proto::Status status, RateHistory& history, std::size_t rows) {
  history.record(status);
  const auto lay_out = [&] {
    return status_lines(status, terminal_columns(STDOUT_FILENO),
                        [&](const proto::QueueStatus& queue) { return history.chart(queue); });
  };
  std::vector<Line> lines = lay_out();
  const std::size_t all = lines.size();
  if (all <= rows) return lines;
  if (!status.queues.empty()) status.errors.clear();
  for (std::size_t shown = rows; shown-- > 0 && lines.size() >= rows; lines = lay_out()) {
    for (proto::QueueStatus& queue : status.queues)
      queue.workers.resize(std::min(queue.workers.size(), shown));
  }
  lines.resize(std::min(lines.size(), rows - 1));
  lines.push_back({proto::concat(all - lines.size(), " more lines: see `stoker status`")});
  return lines;
}

/// Interrupts the wait for a silent daemon when the user quits.
struct UserQuit : std::exception {};

void show_live(common::Seconds interval) {
  Screen screen;
  RateHistory history;
  client::Hooks hooks;
  hooks.on_wait = [&] {
    if (!screen.wait({})) throw UserQuit();
  };
  do {
    std::vector<Line> lines;
    try {
      auto connection = client::Connection::find();
      lines = connection ? frame_within(ask_status(*connection, hooks), history,
                                        static_cast<std::size_t>(Screen::rows()))
                         : std::vector{Line{no_daemon_message()}};
    } catch (const DaemonUnavailable& error) {
      lines = wrapped(error.what(), terminal_columns(STDOUT_FILENO), Tone::bad);
    } catch (const UserQuit&) {
      return;
    }
    std::vector<std::string> painted(lines.size());
    std::ranges::transform(lines, painted.begin(), [](const Line& line) {
      return paint({fit(line.text, terminal_columns(STDOUT_FILENO)), line.tone}, colourful(STDOUT_FILENO));
    });
    Screen::draw(painted);
  } while (screen.wait(interval));
}

}  // namespace

int top(double interval) {
  if (!interactive(STDOUT_FILENO)) return status(false);
  show_live(common::Seconds(interval));
  return 0;
}

}  // namespace stoker::cli

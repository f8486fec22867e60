#include "client/cli/display/status_text.hpp"

#include <array>
#include <cmath>
#include <ctime>
#include <iomanip>

#include "client/cli/display/terminal.hpp"
#include "proto/encoding.hpp"
#include "proto/text.hpp"

namespace stoker::cli {
namespace {

using proto::concat;
using proto::format_bytes;
using proto::percent;

std::string bar(std::uint32_t filled, std::uint32_t all) {
  const std::uint32_t cells = std::clamp(all, 1U, 16U);
  const std::uint32_t full = all == 0 ? 0 : (std::min(filled, all) * cells + all - 1) / all;
  return concat("[", std::string(full, '#'), std::string(cells - full, '.'), "]");
}

std::string local_time(std::time_t time) {
  std::tm parts{};
  ::localtime_r(&time, &parts);
  return concat(std::put_time(&parts, "%Y-%m-%d %H:%M:%S"));
}

/// Shortens text from its start, since the end of a path tells the reader more.
std::string fit_end(std::string text, int columns) {
  if (display_width(text) <= columns) return text;
  std::string_view end = text;
  while (!end.empty() && display_width(end) >= columns) proto::take_character(end);
  return concat("…", end);
}

class StatusText {
 public:
  StatusText(int columns, const RateChart& chart) : columns_(columns), chart_(chart) {}

  void add(std::string_view text, Tone tone = Tone::plain) { lines.push_back({one_line(text), tone}); }

  void add_queue(const proto::QueueStatus& queue) {
    add("");
    add(concat("queue ", queue.id, "  ", queue.state, "  ", queue.source,
               queue.share ? concat("  shared as \"", *queue.share, "\"") : ""),
        Tone::heading);
    if (!queue.progress.empty()) add(concat("  ", queue.progress));
    if (queue.error) add_error(*queue.error);
    add_sentence(queue.diagnosis, queue.bottleneck == "trainer" ? Tone::good : Tone::warning);
    const bool running = queue.state == "running";
    if (running) add_figures(queue);
    for (const proto::ConsumerStatus& consumer : queue.consumers) {
      add_row("consumer", "pid ", consumer.pid,
              running ? concat(", ", with_commas(consumer.samples), " samples so far, waits ",
                               percent(consumer.waiting))
                      : "");
    }
    if (!queue.workers.empty()) add("  worker     pid     memory  doing         time  sample", Tone::heading);
    for (const proto::WorkerStatus& worker : queue.workers) add_worker(worker);
    for (const proto::WorkerStatus& reader : queue.readers) add_worker(reader);
  }

  /// The error's lines are indented, so that a name with a line feed cannot pass for one of the page's own.
  void add_error(const std::string& error) {
    std::istringstream text(error);
    for (std::string line; std::getline(text, line) && !(chart_ && line.empty());)
      add_sentence(line, Tone::bad);
  }

  std::vector<Line> lines;

 private:
  template <class... Parts>
  void add_row(std::string_view label, const Parts&... parts) {
    add(concat("  ", std::left, std::setw(10), label, parts...));
  }

  void add_sentence(std::string_view sentence, Tone tone) {
    for (const Line& line : wrapped(sentence, columns_ - 2, tone)) add("  " + line.text, tone);
  }

  void add_figures(const proto::QueueStatus& queue) {
    constexpr std::size_t kOpsShown = 3;
    const proto::Stages& time = queue.fractions;
    add_row("rate", with_commas(std::llround(queue.samples_per_second)), " samples/s",
            chart_ ? "  " + chart_(queue) : "");
    add_row("ring", bar(queue.ready, queue.capacity), " ", queue.ready, " of ", queue.capacity,
            " batches ready, ", format_bytes(queue.ring_bytes));
    add_row("time", "storage ", percent(time.storage), ", read ", percent(time.read), ", decode ",
            percent(time.decode), ", ops ", percent(time.ops), ", idle ", percent(time.idle));
    for (std::size_t i = 0; i < std::min(queue.ops.size(), kOpsShown); ++i)
      add_row("op", percent(queue.ops[i].fraction), " in ", queue.ops[i].name);
    for (std::size_t i = 0; i < std::min(queue.functions.size(), kOpsShown); ++i)
      add_row("python", percent(queue.functions[i].fraction), " in ", queue.functions[i].name);
    if (queue.restarts > 0) add_row("restarts", queue.restarts);
  }

  void add_worker(const proto::WorkerStatus& worker) {
    constexpr int kActivityCells = 12;
    constexpr double kLongSeconds = 5;
    const std::string activity = fit(one_line(worker.activity), kActivityCells);
    std::string text = concat(std::setw(8), worker.id, std::setw(8), worker.pid, std::setw(11),
                              format_bytes(worker.memory_bytes), "  ", activity);
    if (worker.sample) {
      text += concat(std::string(static_cast<std::size_t>(kActivityCells - display_width(activity)), ' '),
                     std::fixed, std::setprecision(worker.sample_seconds < 10 ? 1 : 0), std::setw(4),
                     worker.sample_seconds, " s  ", *worker.sample);
    }
    if (const std::string name = one_line(worker.sample_name); !name.empty())
      text += concat(" ", chart_ ? fit_end(name, columns_ - display_width(text) - 1) : name);
    add(text, worker.sample_seconds >= kLongSeconds ? Tone::warning : Tone::plain);
  }

  int columns_;
  const RateChart& chart_;
};

}  // namespace

std::string paint(const Line& line, bool colour) {
  constexpr std::array kCodes{"0", "1", "32", "33", "31"};
  if (!colour || line.tone == Tone::plain) return line.text;
  return styled(line.text, kCodes.at(static_cast<std::size_t>(line.tone)));
}

std::vector<Line> wrapped(std::string_view sentence, int columns, Tone tone) {
  const auto room = static_cast<std::size_t>(std::max(columns, 1));
  std::vector<Line> lines;
  for (std::string rest = one_line(sentence); !rest.empty();) {
    std::size_t end = rest.size() <= room ? rest.size() : rest.rfind(' ', room);
    if (end == std::string::npos || end < rest.find_first_not_of(' '))
      end = std::min(rest.find(' ', room), rest.size());
    lines.push_back({rest.substr(0, end), tone});
    rest.erase(0, end + 1);
  }
  return lines;
}

std::vector<Line> status_lines(const proto::Status& status, int columns, const RateChart& chart) {
  StatusText page(columns, chart);
  page.add(concat("stokerd ", status.version, " (pid ", status.pid, ") at ", status.socket));
  if (status.max_ring_bytes) {
    std::uint64_t bytes = 0;
    for (const proto::QueueStatus& queue : status.queues) bytes += queue.ring_bytes;
    page.add(concat("its rings have ", format_bytes(bytes), " of the ", format_bytes(*status.max_ring_bytes),
                    " allowed"));
  }
  if (status.queues.empty()) page.add("no queue is open");
  for (const proto::QueueStatus& queue : status.queues) page.add_queue(queue);
  for (std::size_t index = status.errors.size(); index-- > 0;) {
    const proto::PastError& past = status.errors[index];
    page.add("");
    page.add(concat("queue ", past.queue, "  failed ", local_time(past.time), "  ", past.source),
             Tone::heading);
    page.add_error(past.error);
  }
  return std::move(page.lines);
}

}  // namespace stoker::cli

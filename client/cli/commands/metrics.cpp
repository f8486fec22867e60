#include <algorithm>
#include <iomanip>
#include <iostream>

#include "client/cli/commands/commands.hpp"
#include "client/cli/commands/daemon_requests.hpp"
#include "client/cli/display/terminal.hpp"

namespace stoker::cli {
namespace {

using proto::concat;
using proto::QueueStatus;

/// Returns `,name="value"`, so that labels can be concatenated.
template <class Value>
std::string label(std::string_view name, const Value& value) {
  return concat(",", name, "=", std::quoted(one_line(concat(value))));
}

/// Collects metrics in Prometheus's text format, which requires the samples of each metric to be adjacent.
class PrometheusText {
 public:
  /// A metric whose name ends in _total is a counter, and any other is a gauge. `labels` come from label().
  void add(const std::string& name, std::string_view help, const std::string& labels, double value) {
    auto metric = std::ranges::find(metrics_, name, &Metric::name);
    if (metric == metrics_.end()) {
      metric =
          metrics_.insert(metric, {name, concat("# HELP stoker_", name, " ", help, "\n# TYPE stoker_", name,
                                                name.ends_with("_total") ? " counter\n" : " gauge\n")});
    }
    metric->text += concat("stoker_", name, labels.empty() ? "" : concat("{", labels.substr(1), "}"), " ",
                           std::setprecision(15), value, "\n");
  }

  void print() const {
    for (const Metric& metric : metrics_) std::cout << metric.text;
  }

 private:
  struct Metric {
    std::string name;
    std::string text;
  };
  std::vector<Metric> metrics_;
};

void add_queue(PrometheusText& out, const QueueStatus& queue) {
  const auto add = [&](const char* name, const char* help, auto value, const std::string& labels = {}) {
    out.add(name, help, label("queue", queue.id) + labels, static_cast<double>(value));
  };
  add("queue_info", "What a queue loads, and its state.", 1,
      label("source", queue.source) + label("share", queue.share.value_or("")) + label("state", queue.state));
  add("queue_killed", "Whether the queue has been killed.", queue.error.has_value());
  add("queue_restarts_total", "Faults healed.", queue.restarts);
  if (queue.state != "running") return;
  add("queue_samples_total", "Samples delivered.", queue.samples);
  add("queue_samples_loaded_total", "Samples that the workers have begun.", queue.samples_loaded);
  add("queue_ring_capacity_batches", "Batches that the ring holds.", queue.capacity);
  add("queue_ring_ready_batches", "Batches that wait for the trainer.", queue.ready);
  add("queue_ring_bytes", "The ring's memory.", queue.ring_bytes);
  const proto::Stages& seconds = queue.seconds;
  for (const auto& [stage, spent] : {std::pair{"storage", seconds.storage},
                                     {"read", seconds.read},
                                     {"decode", seconds.decode},
                                     {"ops", seconds.ops},
                                     {"idle", seconds.idle}})
    add("queue_stage_seconds_total", "The workers' time in each stage.", spent, label("stage", stage));
  for (const char* suspect : {"trainer", "storage", "read", "decode", "ops"})
    add("queue_bottleneck", "1 for what limits the rate now.", queue.bottleneck == suspect,
        label("bottleneck", suspect));
  for (const proto::OpStatus& op : queue.ops)
    add("queue_op_ratio", "An op's part of the workers' last five seconds.", op.fraction,
        label("op", op.name));
  for (std::size_t id = 0; id < queue.consumers.size(); ++id) {
    // One process may have two loaders on a shared queue.
    add("consumer_waiting_ratio", "The part of the last five seconds that a trainer waited for batches.",
        queue.consumers[id].waiting, label("consumer", id) + label("pid", queue.consumers[id].pid));
  }
  for (const proto::WorkerStatus& worker : queue.workers) {
    add("worker_memory_bytes", "A worker's memory, beside the ring and mapped files.", worker.memory_bytes,
        label("worker", worker.id));
    add("worker_sample_seconds", "How long a worker has had the sample in hand.", worker.sample_seconds,
        label("worker", worker.id));
  }
}

}  // namespace

int metrics() {
  PrometheusText out;
  std::optional<proto::Status> state;
  int code = 0;
  try {
    auto connection = client::Connection::find();
    if (connection) state = ask_status(*connection);
    code = connection ? 0 : report_no_daemon();
  } catch (const DaemonUnavailable& error) {
    std::cerr << "stoker: " << error.what() << '\n';
    code = kFailed;
  }
  out.add("up", "Whether the daemon answers.", "", state ? 1 : 0);
  if (state) {
    out.add("daemon_info", "The daemon's version and socket.",
            label("version", state->version) + label("socket", state->socket), 1);
    out.add("queues", "Queues that have a consumer.", "", static_cast<double>(state->queues.size()));
    if (const auto cap = state->max_ring_bytes)
      out.add("ring_limit_bytes", "The cap on all rings' memory.", "", static_cast<double>(*cap));
    if (!state->errors.empty())
      out.add("last_error_timestamp_seconds", "When the last queue to close with an error failed.", "",
              static_cast<double>(state->errors.back().time));
    for (const QueueStatus& queue : state->queues) add_queue(out, queue);
  }
  out.print();
  return code;
}

}  // namespace stoker::cli

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <nlohmann/json.hpp>

#include "client/cli/commands/commands.hpp"
#include "client/cli/data/spec_for_data.hpp"
#include "client/cli/display/terminal.hpp"
#include "client/src/api/encoding.hpp"
#include "client/src/order/stream.hpp"
#include "common/processes.hpp"

namespace stoker::cli {
namespace {

using common::Clock;
using common::cpu_seconds;
using common::Seconds;

struct Measurement {
  explicit Measurement(client::Stream& stream) : queue(stream.status()) {
    for (const proto::WorkerStatus& worker : queue.workers) workers_cpu += cpu_seconds(worker.pid);
    for (const proto::WorkerStatus& reader : queue.readers) workers_cpu += cpu_seconds(reader.pid);
  }

  proto::QueueStatus queue;
  Clock::time_point time = Clock::now();
  double client_cpu = cpu_seconds(0);
  double workers_cpu = 0;
};

/// Reads epoch after epoch, dropping each batch as it comes.
class EpochReader {
 public:
  explicit EpochReader(client::Stream& stream) : stream_(stream) {}

  void read_batch() {
    while (!stream_.poll(pass_)) {
      if (!pass_->ended) continue;
      if (!std::exchange(has_batches_, false) && stream_.opened().stream)
        throw SpecError("the samples do not fill one batch");
      pass_ = std::make_shared<client::Pass>();
    }
    has_batches_ = true;
  }

  void read_for(Seconds time) {
    for (const auto end = Clock::now() + time; Clock::now() < end;) read_batch();
  }

 private:
  client::Stream& stream_;
  bool has_batches_ = false;  ///< Whether the present pass has given any.
  std::shared_ptr<client::Pass> pass_ = std::make_shared<client::Pass>();
};

nlohmann::json compare(const Measurement& start, const Measurement& end) {
  const double seconds = Seconds(end.time - start.time).count();
  const double loaded =
      std::max(1.0, static_cast<double>(end.queue.samples_loaded - start.queue.samples_loaded));
  std::uint64_t memory = 0;
  for (const proto::WorkerStatus& worker : end.queue.workers) memory = std::max(memory, worker.memory_bytes);
  return {{"samples_per_second", static_cast<double>(end.queue.samples - start.queue.samples) / seconds},
          {"workers", end.queue.workers.size()},
          {"capacity", end.queue.capacity},
          {"seconds", seconds},
          {"seconds_per_sample",
           {{"cpu", (end.workers_cpu - start.workers_cpu) / loaded},
            {"storage", (end.queue.seconds.storage - start.queue.seconds.storage) / loaded},
            {"read", (end.queue.seconds.read - start.queue.seconds.read) / loaded},
            {"decode", (end.queue.seconds.decode - start.queue.seconds.decode) / loaded},
            {"ops", (end.queue.seconds.ops - start.queue.seconds.ops) / loaded}}},
          {"client_cores", (end.client_cpu - start.client_cpu) / seconds},
          {"worker_memory_bytes", memory},
          {"ring_bytes", end.queue.ring_bytes}};
}

void print(const nlohmann::json& result) {
  const nlohmann::json& times = result["seconds_per_sample"];
  const auto micros = [&](const char* stage) { return times[stage].get<double>() * 1e6; };
  const double total = micros("storage") + micros("read") + micros("decode") + micros("ops");
  std::cout << std::fixed << std::setprecision(2)  //
            << "rate         " << with_commas(std::llround(result["samples_per_second"].get<double>()))
            << " samples/s\n"
            << "first batch  " << result["first_batch_seconds"].get<double>() << " s after the open began\n"
            << "workers      " << result["workers"] << ", each with "
            << proto::format_bytes(result["worker_memory_bytes"]) << " beside a ring of "
            << proto::format_bytes(result["ring_bytes"]) << "\n"
            << "client       " << result["client_cores"].get<double>() * 100 << "% of a core\n"
            << "a sample     " << micros("cpu") << " µs of CPU time\n";
  for (const char* stage : {"storage", "read", "decode", "ops"}) {
    std::cout << "  " << std::left << std::setw(11) << stage << micros(stage) << " µs ("
              << proto::percent(total > 0 ? micros(stage) / total : 0) << ")\n";
  }
}

}  // namespace

int bench(const BenchOptions& options) {
  Spec spec = spec_for(options.data);
  if (options.workers) spec.workers = options.workers;
  if (!spec.shard) spec.shard = Shard();
  spec.share.reset();
  spec.share_count = 1;
  spec.share_timeout.reset();
  spec.batch_size = options.batch_size.value_or(spec.batch_size);
  if (options.batch_size) spec.batch_by.reset();

  const Clock::time_point opening = Clock::now();
  client::Stream stream(client::make_request(client::to_document(spec)), {}, client::SpecSampler(spec));
  if (stream.order().has_length() && stream.steps() == 0 && spec.last_batch == "discard") {
    if (spec.batch_by) throw SpecError("the samples do not make a batch for each rank");
    throw SpecError(
        proto::concat("the ", stream.opened().count, " samples do not fill one batch of ", spec.batch_size));
  }
  EpochReader reader(stream);
  reader.read_batch();
  const Seconds first_batch = Clock::now() - opening;
  // The ring's pages are touched for the first time here, outside the measurement.
  reader.read_for(Seconds(std::min(1.0, options.seconds / 4)));
  const Measurement start(stream);
  reader.read_for(Seconds(options.seconds));

  nlohmann::json result = compare(start, Measurement(stream));
  result["batch_size"] = spec.batch_by ? nlohmann::json() : nlohmann::json(spec.batch_size);
  result["first_batch_seconds"] = first_batch.count();
  if (options.json) {
    std::cout << result.dump(2) << '\n';
  } else {
    print(result);
  }
  return 0;
}

}  // namespace stoker::cli

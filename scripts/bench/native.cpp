// Measures the native path on an image folder. scripts/bench/native runs it with a daemon of its own.

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <stoker/stoker.hpp>
#include <thread>

#include "client/src/queue/connection.hpp"
#include "common/processes.hpp"
#include "scripts/bench/decode_floor.hpp"

namespace stoker::bench {
namespace {

using common::Clock;
using common::Seconds;
using namespace std::chrono_literals;

constexpr int kRounds = 5;
constexpr std::size_t kImagesPerRound = 4000;

class Series {
 public:
  void add(double value) { values_.insert(std::upper_bound(values_.begin(), values_.end(), value), value); }
  void print(const char* what, const char* unit) const {
    std::printf("%-44s %8.2f %-12s (%.2f to %.2f)\n", what, values_[values_.size() / 2], unit,
                values_.front(), values_.back());
  }

 private:
  std::vector<double> values_;
};

Spec training_spec(const std::string& folder, int workers) {
  return {.source = sources::image_folder(folder),
          .ops = {{"image",
                   {ops::decode_image(), ops::random_resized_crop(224), ops::random_flip(),
                    ops::normalize({0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}), ops::layout("CHW")}}},
          .batch_size = 64,
          .shuffle = true,
          .workers = workers};
}

int daemon_pid() { return client::Connection::find().value().daemon_pid(); }

std::vector<proto::Document> workers_of(const Loader& loader) {
  return proto::Document::parse(loader.stats())["workers"].list().value();
}

int pid_of(const proto::Document& worker) { return static_cast<int>(worker["pid"].integer().value()); }

/// Returns the CPU seconds that the supervisor and the loader's workers have used.
double daemon_cpu(const Loader& loader) {
  double seconds = common::cpu_seconds(daemon_pid());
  for (const proto::Document& worker : workers_of(loader)) seconds += common::cpu_seconds(pid_of(worker));
  return seconds;
}

/// Reads whole epochs, until it has at least that many images.
double read(Loader& loader, std::size_t images) {
  std::size_t count = 0;
  while (count < images) {
    for (const Batch& batch : loader) count += batch.size();
  }
  return static_cast<double>(count);
}

struct Run {
  double rate;
  double cpu_per_image;
  double client_cores;
  double worker_bytes;
  double idle_cores;
};

Run run(const Spec& spec) {
  Loader loader(spec);
  read(loader, 1);
  const double daemon_start = daemon_cpu(loader);
  const double client_start = common::cpu_seconds(0);
  const Clock::time_point start = Clock::now();
  const double images = read(loader, kImagesPerRound);
  const double seconds = Seconds(Clock::now() - start).count();
  const double client = common::cpu_seconds(0) - client_start;
  const double daemon = daemon_cpu(loader) - daemon_start;

  std::this_thread::sleep_for(1s);
  const double idle_start = daemon_cpu(loader);
  std::this_thread::sleep_for(1s);
  return {images / seconds, (daemon + client) / images, client / seconds,
          workers_of(loader)[0]["memory_bytes"].number().value(), daemon_cpu(loader) - idle_start};
}

/// Returns the time from a SIGKILL until a client that is reading gets QueueKilled.
double reaction_seconds(const Spec& spec, bool of_daemon) {
  Loader loader(spec);
  const int victim = of_daemon ? daemon_pid() : pid_of(workers_of(loader)[0]);
  std::atomic<Clock::time_point> killed;
  const std::jthread killer([&] {
    std::this_thread::sleep_for(300ms);
    killed = Clock::now();
    ::kill(victim, SIGKILL);
  });
  try {
    read(loader, SIZE_MAX);
  } catch (const QueueKilled&) {
    // This is the event being timed.
  }
  return Seconds(Clock::now() - killed.load()).count();
}

std::vector<std::string> jpegs_in(const std::string& folder) {
  std::vector<std::string> jpegs;
  Loader loader({.source = sources::image_folder(folder), .batch_size = 1, .shuffle = true});
  for (const Batch& batch : loader) {
    const Tensor& file = batch.list("image")[0];
    const std::string_view bytes(static_cast<const char*>(file.data()), file.size());
    if (bytes.starts_with("\xff\xd8")) jpegs.emplace_back(bytes);
    if (jpegs.size() == kImagesPerRound) break;
  }
  if (jpegs.empty()) throw Error(folder + " has no JPEG file");
  return jpegs;
}

void measure(const std::string& folder) {
  const std::vector<std::string> jpegs = jpegs_in(folder);
  const std::array<std::pair<const char*, const char*>, 11> rows{{
      {"libjpeg-turbo's crop-only decode", "ms an image"},
      {"the recipe, CPU time of all processes", "ms an image"},
      {"  against the decode alone", "times"},
      {"rate with one worker", "images/s"},
      {"rate with two workers", "images/s"},
      {"  against one", "times"},
      {"client, while two workers feed it", "% of a core"},
      {"daemon and workers at a full ring", "% of a core"},
      {"a worker's memory beside the ring", "MiB"},
      {"a worker's death reaches the client in", "ms"},
      {"the daemon's death reaches the client in", "ms"},
  }};
  std::array<Series, rows.size()> series;
  for (int round = 0; round < kRounds; ++round) {
    const double floor = crop_decode_seconds(jpegs, static_cast<int>(kImagesPerRound / jpegs.size()));
    const Run one = run(training_spec(folder, 1));
    const Run two = run(training_spec(folder, 2));
    const std::array values{floor * 1e3,
                            one.cpu_per_image * 1e3,
                            one.cpu_per_image / floor,
                            one.rate,
                            two.rate,
                            two.rate / one.rate,
                            two.client_cores * 100,
                            two.idle_cores * 100,
                            two.worker_bytes / (1 << 20),
                            reaction_seconds(training_spec(folder, 2), false) * 1e3,
                            reaction_seconds(training_spec(folder, 2), true) * 1e3};
    for (std::size_t row = 0; row < rows.size(); ++row) series[row].add(values.at(row));
  }
  std::printf("Medians of %d rounds, with the least and the most:\n", kRounds);
  for (std::size_t row = 0; row < rows.size(); ++row) series[row].print(rows[row].first, rows[row].second);
}

}  // namespace
}  // namespace stoker::bench

int main(int argc, char** argv) {
  try {
    // The benchmark kills the daemon, so it must start that daemon itself.
    if (argc != 2 || stoker::client::Connection::find())
      throw stoker::Error("run scripts/bench/native FOLDER");
    stoker::bench::measure(argv[1]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

#pragma once

// Each command returns the program's exit code, or throws what should be printed.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::cli {

inline constexpr int kFailed = 1;
inline constexpr int kBadUsage = 2;
inline constexpr int kNoDaemon = 3;

int start();
int stop(bool force);
int status(bool json);
int status_of_all(bool json);
int top(double interval);
int metrics();
int kill_queue(const std::string& queue);
int list_cache(bool json);
int clear_cache();

struct BenchOptions {
  std::string data;
  std::optional<std::int64_t> workers;
  std::optional<std::int64_t> batch_size;
  double seconds = 10;
  bool json = false;
};
int bench(const BenchOptions& options);

struct CheckOptions {
  std::string data;
  std::optional<std::int64_t> workers;
  std::optional<double> timeout;
  bool json = false;
};
int check(const CheckOptions& options);

inline constexpr std::array<std::string_view, 4> kShardFormats{"webdataset", "tfrecord", "recordio", "jsonl"};

struct IndexOptions {
  std::vector<std::string> data;
  std::string output;
  std::optional<std::string> format;
  std::optional<std::int64_t> workers;
  std::optional<double> timeout;
};
int index(const IndexOptions& options);

struct RunOptions {
  std::vector<std::string> command;
  std::optional<std::int64_t> restarts;
  std::optional<double> timeout;
  bool no_native = false;
};
/// Returns only if the command cannot be run.
int run(const RunOptions& options);

struct PeekOptions {
  std::string data;
  std::optional<std::string> output;
};
int peek(const PeekOptions& options);

}  // namespace stoker::cli

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/document.hpp"

namespace stoker::proto {

inline constexpr std::int64_t kMaxRows = 1 << 24;
/// The batch size to assume when a batch sampler decides the real one. Only the ring's initial size depends
/// on it.
inline constexpr std::int64_t kUnknownBatchSize = 32;
inline constexpr std::int64_t kMaxWorkers = 1024;
inline constexpr std::int64_t kMaxRestarts = INT32_MAX;
inline constexpr std::int64_t kMaxCapacity = 4096;
inline constexpr std::int64_t kMaxRanks = 1 << 20;

enum class LastBatch : std::uint8_t { keep, discard, rollover, pad };
inline constexpr std::array<std::string_view, 4> kLastBatchNames{"keep", "discard", "rollover", "pad"};

enum class OnError : std::uint8_t { raise, skip };
inline constexpr std::array<std::string_view, 2> kOnErrorNames{"raise", "skip"};

struct Shard {
  std::uint32_t rank = 0;
  std::uint32_t world_size = 1;
};

struct FieldOps {
  std::string field;
  std::vector<Document> ops;
};

/// The option batch_by, which makes batches of samples of like length.
struct BatchBy {
  std::string field;  ///< The field that gives each sample's length.
  double max_total = 0;
  std::uint32_t max_rows = kMaxRows;

  /// Returns whether a batch may have this many rows if its longest sample has this length.
  [[nodiscard]] bool allows(std::uint64_t rows, double longest) const {
    return rows <= max_rows && static_cast<double>(rows) * longest <= max_total;
  }
  /// Returns the rows in a batch of samples of the mean length. The stream for a seed depends on the result.
  [[nodiscard]] std::uint32_t typical_rows(std::span<const double> lengths) const;
};

/// A spec describes a queue: its source, its ops and its options. This struct holds one whose options have
/// been checked. The source and the ops stay as they were given, because the template process checks them.
/// Samplers are not part of it, since only the client uses them.
struct Spec {
  Document source;
  std::vector<FieldOps> ops;
  std::vector<Document> batch_ops;
  std::uint32_t batch_size = 0;
  /// If it is set, `batch_size` is only an estimate, by which the ring is sized.
  std::optional<BatchBy> batch_by;
  bool shuffle = false;
  std::uint64_t seed = 0;
  std::uint64_t shuffle_block = 1;
  LastBatch last_batch = LastBatch::keep;
  std::optional<Shard> shard;
  bool shard_by_launcher = false;
  std::optional<std::uint32_t> workers;
  std::optional<std::uint32_t> capacity;
  double timeout = 0;
  std::uint32_t restarts = 0;
  OnError on_error = OnError::raise;
  double max_errors = 0;               ///< It is a fraction if it lies between 0 and 1, or else a count.
  std::optional<std::uint64_t> cache;  ///< The size limit of the decoded images' cache, in bytes.
  bool time_major = false;
  std::optional<std::string> share;
  std::uint32_t share_count = 1;
  std::optional<double> share_timeout;  ///< If it is absent, it is derived from `timeout`.
  std::optional<std::uint64_t> steps;   ///< The number of batches in an epoch of a stream.
  /// The Python client sets this to its interpreter and its sys.path, for the queue's helper processes.
  std::vector<std::string> python;
};

/// Returns how many seconds without progress cause a warning: a tenth of the timeout, or 30 if the timeout is
/// infinite.
double warning_time(double timeout);

class Arguments;

/// Reads `restarts`, `on_error` and `max_errors` into the spec. Throws BadSpec if one is invalid.
void read_recovery(const Arguments& options, Spec& spec);

/// Checks a spec's options and fills in their defaults. Throws BadSpec if one is invalid.
Spec read_spec(const Document& document);

}  // namespace stoker::proto

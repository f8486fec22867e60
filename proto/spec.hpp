#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/document.hpp"

namespace stoker::proto {

inline constexpr std::int64_t kMaxRows = 1 << 24;
/// Stands in where a batch sampler decides. Only the ring's first size depends on it.
inline constexpr std::int64_t kUnknownBatchSize = 32;
inline constexpr std::int64_t kMaxWorkers = 1024;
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

/// A spec whose options have been checked. Those of the source and the ops stay as they were given,
/// for the template process to check. Samplers are the client's alone.
struct Spec {
  Document source;
  std::vector<FieldOps> ops;
  std::uint32_t batch_size = 0;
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
  double max_errors = 0;               ///< A fraction if it lies between 0 and 1, and otherwise a count.
  std::optional<std::uint64_t> cache;  ///< In bytes.
  bool time_major = false;
  std::optional<std::string> share;
  std::uint32_t share_count = 1;
  std::optional<double> share_timeout;  ///< Nothing where it is to follow from the timeout.
};

/// The seconds without progress that earn a warning: a tenth of the timeout, or 30 where there is none.
double warning_time(double timeout);

/// Throws BadSpec.
Spec read_spec(const Document& document);

}  // namespace stoker::proto

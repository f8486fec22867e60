#pragma once

// The members' names are the fields of `stoker status --json`.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/document.hpp"

namespace stoker::proto {

struct WorkerStatus {
  std::uint32_t id = 0;  ///< One that replaces a worker has its number.
  std::int32_t pid = 0;
  std::optional<std::int64_t> sample;
  std::string sample_name;
  double sample_seconds = 0;
  std::string activity;
  std::uint64_t memory_bytes = 0;  ///< Resident, beside the ring and mapped files.
};

struct ConsumerStatus {
  std::int32_t pid = 0;
  std::uint64_t samples = 0;
  double samples_per_second = 0;
  double waiting = 0;  ///< The fraction of its recent time that it slept for batches.
};

/// Where a queue's workers spend their time.
struct Stages {
  double storage = 0;  ///< Asleep in a read or a page fault.
  double read = 0;     ///< Running in the source: parsing, copying, or a Python dataset's own code.
  double decode = 0;
  double ops = 0;
  double idle = 0;
};

struct OpStatus {
  std::string name;
  double fraction = 0;  ///< Of the workers' recent time.
};

struct QueueStatus {
  std::uint64_t id = 0;
  std::string state;
  std::string source;
  std::optional<std::string> share;
  std::string progress;  ///< What an opening queue last reported.
  std::uint32_t capacity = 0;
  std::uint32_t ready = 0;
  std::uint64_t ring_bytes = 0;
  std::uint64_t samples = 0;         ///< Handed to the user.
  std::uint64_t samples_loaded = 0;  ///< By the workers, who are ahead of that.
  double samples_per_second = 0;
  Stages seconds;             ///< Since the queue opened.
  Stages fractions;           ///< Of the last few seconds.
  std::vector<OpStatus> ops;  ///< The slowest first.
  std::string bottleneck;
  std::string diagnosis;
  std::uint64_t restarts = 0;
  std::optional<std::string> error;
  std::vector<ConsumerStatus> consumers;
  std::vector<WorkerStatus> workers;
};

/// Why a queue that has closed was killed or refused.
struct PastError {
  std::uint64_t queue = 0;
  std::string source;
  std::int64_t time = 0;  ///< Seconds since 1970.
  std::string error;
};

struct Status {
  std::int32_t pid = 0;
  std::string version;
  std::string socket;
  std::optional<std::uint64_t> max_ring_bytes;
  std::vector<QueueStatus> queues;
  std::vector<PastError> errors;  ///< The latest last.
};

Document to_document(const Status& status);
Document to_document(const std::vector<Status>& statuses);
Document to_document(const QueueStatus& status);

}  // namespace stoker::proto

#pragma once

// The names of these structs' members are the keys of `stoker status --json`, so they must not change.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "proto/document.hpp"

namespace stoker::proto {

struct WorkerStatus {
  std::uint32_t id = 0;  ///< A worker that replaces a dead one takes over its id.
  std::int32_t pid = 0;
  std::optional<std::int64_t> sample;
  std::string sample_name;
  double sample_seconds = 0;
  std::string activity;
  std::uint64_t memory_bytes = 0;  ///< Its resident memory, without the ring and mapped files.
};

struct ConsumerStatus {
  std::int32_t pid = 0;
  std::uint64_t samples = 0;
  double samples_per_second = 0;
  double waiting = 0;  ///< The fraction of its recent time that it slept for batches.
};

/// The time that a queue's workers spend in each stage, in seconds or as fractions.
struct Stages {
  double storage = 0;  ///< The time asleep in a read or a page fault.
  double read = 0;     ///< The time running in the source: parsing, copying, or a Python dataset's own code.
  double decode = 0;
  double ops = 0;
  double idle = 0;
};

struct OpStatus {
  std::string name;
  double fraction = 0;  ///< The fraction of the workers' recent time that this op took.
};

struct QueueStatus {
  std::uint64_t id = 0;
  std::string state;
  std::string source;
  std::optional<std::string> share;
  std::string progress;  ///< The last progress text of a queue that is opening.
  std::uint32_t capacity = 0;
  std::uint32_t ready = 0;
  std::uint64_t ring_bytes = 0;
  std::uint64_t samples = 0;  ///< The number of samples handed to the user.
  /// The number of samples that the workers have begun. It runs ahead of `samples`.
  std::uint64_t samples_loaded = 0;
  double samples_per_second = 0;
  Stages seconds;                   ///< The workers' time since the queue opened.
  Stages fractions;                 ///< The same for the last few seconds, as fractions.
  std::vector<OpStatus> ops;        ///< The slowest op comes first.
  std::vector<OpStatus> functions;  ///< The same for the Python functions that the workers were seen in.
  std::string bottleneck;
  std::string diagnosis;
  std::uint64_t restarts = 0;
  std::optional<std::string> error;
  std::vector<ConsumerStatus> consumers;
  std::vector<WorkerStatus> workers;
  std::vector<WorkerStatus> readers;  ///< A stream has one process that reads for all its workers.
};

/// Records why a queue that has since closed was killed or refused.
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
  std::vector<PastError> errors;  ///< The latest error comes last.
};

Document to_document(const Status& status);
Document to_document(const std::vector<Status>& statuses);
Document to_document(const QueueStatus& status);

}  // namespace stoker::proto

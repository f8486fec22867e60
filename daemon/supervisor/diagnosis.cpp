#include "daemon/supervisor/diagnosis.hpp"

#include <algorithm>
#include <map>

#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;
using proto::percent;

/// A trainer that waits for at most this fraction of its time is not held back by the loader.
constexpr double kNegligibleWait = 0.05;

/// Describes the stage or the op on which the workers spend the most time.
struct Bottleneck {
  std::string name;
  double fraction = 0;
  std::string subject;
  std::string remedy;
};

Bottleneck find_bottleneck(const proto::QueueStatus& status, const proto::Spec& spec, std::size_t cpus) {
  const proto::Stages& time = status.fractions;
  const std::size_t workers = status.workers.size();
  const bool python = spec.source["kind"].text() == "python";
  const std::string more =
      workers < cpus ? concat("Raise workers from ", workers, " to ", cpus) : "Give the job more CPUs";
  const proto::OpStatus op = status.ops.empty() ? proto::OpStatus{"an op", time.ops} : status.ops[0];

  const double most = std::max({time.storage, time.read, time.decode, time.ops});
  if (!status.readers.empty() && time.storage == most) {
    return {
        "storage", most, "Reading the stream",
        "Raise its lanes, so that more shards are read at once; or move the data closer, or decompress it"};
  }
  if (time.storage == most) {
    return {"storage", most, "Storage",
            concat("Raise workers from ", workers, ", since one that waits needs no CPU; ",
                   spec.shuffle && spec.shuffle_block == 1 ? "set shuffle_block; " : "",
                   "or move the data to a faster disk")};
  }
  if (time.decode == most) {
    return {"decode", most, "Decoding",
            concat(more,
                   spec.cache ? ", or give the cache more room" : ", or for images set cache or draft=True")};
  }
  if (time.ops == most) {
    return {"ops", op.fraction,
            concat(op.name.find(" + ") == std::string::npos ? "The op " : "The fused op ", op.name),
            concat(more, ", or make it cheaper")};
  }
  if (!python) return {"read", most, "Reading the samples", more};
  return {"read", most, "The dataset's own code",
          concat(more, ", or have it give encoded bytes to native ops")};
}

std::string name_slowest_function(const proto::QueueStatus& status) {
  // A function that takes less is not worth the user's attention.
  constexpr double kNotable = 0.1;
  if (status.functions.empty() || status.functions[0].fraction < kNotable * (1 - status.fractions.idle))
    return "";
  return concat("In Python they spend the most, ", percent(status.functions[0].fraction), ", in ",
                status.functions[0].name, ". ");
}

}  // namespace

void diagnose(proto::QueueStatus& status, const proto::Spec& spec, std::size_t cpus) {
  if (status.consumers.empty()) return;
  // The clients of a shared queue all go at the pace of the slowest process, which may have several loaders.
  std::map<std::int32_t, double> waiting;
  for (const proto::ConsumerStatus& consumer : status.consumers) waiting[consumer.pid] += consumer.waiting;
  const auto [pid, waited] =
      *std::ranges::min_element(waiting, {}, [](const auto& each) { return each.second; });
  const std::string waits = concat("waits for batches ", percent(std::min(waited, 1.0)), " of its time");
  const std::string idle = concat("the workers are idle ", percent(status.fractions.idle), " of theirs");
  if (waited <= kNegligibleWait) {
    status.bottleneck = "trainer";
    status.diagnosis =
        concat("The trainer", waiting.size() > 1 ? concat(" with pid ", pid) : "", " is the bottleneck: it ",
               waits, ", and ", idle, ". No change to the loader would help.");
    return;
  }
  const Bottleneck bottleneck = find_bottleneck(status, spec, cpus);
  if (bottleneck.fraction == 0) {
    status.diagnosis = concat("The trainer ", waits, ", and the workers have had no work lately.");
    return;
  }
  status.bottleneck = bottleneck.name;
  status.diagnosis =
      concat(bottleneck.subject, " is the bottleneck: the trainer ", waits, ", and the workers spend ",
             percent(bottleneck.fraction), " of theirs on that. ", name_slowest_function(status),
             status.fractions.idle > 0.5 && (status.readers.empty() || bottleneck.name != "storage")
                 ? concat("They are also idle ", percent(status.fractions.idle),
                          " of it, so raise capacity from ", status.capacity)
                 : bottleneck.remedy,
             ".");
}

}  // namespace stoker::daemon

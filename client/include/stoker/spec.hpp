#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <stoker/export.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

namespace client {
struct Encoding;
}

/// Where samples come from. The functions in stoker::sources make one; a Loader checks it.
class Source {
  friend struct client::Encoding;
  std::string encoded_;
};

/// One step in the making of a field. The functions in stoker::ops make one; a Loader checks it.
class Op {
  friend struct client::Encoding;
  std::string encoded_;
};

/// The options of a plug-in, by name. A plug-in gets each value as text, so write a number as "0.5".
using PluginOptions = std::map<std::string, std::string>;

/// Which part of each step is this process's: Shard{rank, world_size}, or Shard::automatic().
struct Shard {
  std::int64_t rank = 0;
  std::int64_t world_size = 1;
  bool by_launcher = false;  ///< If it is set, the other two are ignored.

  /// Returns a shard that is taken from the variables that torchrun, MPI or srun set.
  static constexpr Shard automatic() { return {0, 1, true}; }
};

/// Makes batches of samples of like length, in place of a batch_size.
struct BatchBy {
  std::string length{};  ///< The field that gives a sample's length: a number, or a sequence after its ops.
  double max_total = 0;  ///< The most that a batch's rows times its longest length may be.
  std::optional<std::int64_t> max_rows{};
};

/// What to load. The options have the names and values that they have in a spec file.
/// Members are only ever appended, so initialise them by name.
struct STOKER_API Spec {
  Source source{};
  std::map<std::string, std::vector<Op>> ops{};
  std::int64_t batch_size = 0;
  bool shuffle = false;
  std::int64_t seed = 0;
  std::optional<std::int64_t> shuffle_block{};  ///< Shuffle runs of this many neighbours.
  std::string last_batch = "keep";              ///< Or "discard", "rollover" or "pad".
  std::optional<Shard> shard{};                 ///< Required under a launcher with several ranks.
  std::optional<std::int64_t> workers{};        ///< By default, the usable CPUs divided by the local ranks.
  std::optional<std::int64_t> capacity{};       ///< Batches that the ring holds; by default, from their size.
  double timeout = 300;                         ///< Seconds without progress before the queue is killed.
  std::int64_t restarts = 0;                    ///< Deaths, stalls and daemon losses to heal in each epoch.
  std::string on_error = "raise";               ///< Or "skip", to put another sample in a bad one's row.
  double max_errors = 0.01;                     ///< Skips in each epoch: a count, or a fraction.
  std::optional<std::string> cache{};           ///< Room for decoded images that outlive the job, as "8GiB".
  bool time_major = false;                      ///< Whether sequence fields come as (time, batch, ...).
  std::optional<std::string> share{};  ///< Loaders with this name and spec get batches that are made once.
  std::int64_t share_count = 1;        ///< How many of them the first batch waits for.
  /// Returns an epoch's ids, and replaces the shuffle. It must give the same ids whenever it is called for
  /// that epoch.
  std::function<std::vector<std::int64_t>(std::uint64_t epoch)> sampler{};
  /// Returns an epoch's ids already cut into batches. It replaces both the shuffle and batch_size.
  std::function<std::vector<std::vector<std::int64_t>>(std::uint64_t epoch)> batch_sampler{};
  /// Seconds that loaders which share a queue wait for one that pauses. It may be infinite. By default it is
  /// 10, or a tenth of the timeout if that is less.
  std::optional<double> share_timeout{};
  /// Ops on each whole batch, such as mixup, which run after those of the fields.
  std::vector<Op> batch_ops{};
  std::optional<std::int64_t> steps{};  ///< The number of batches in an epoch of a stream.
  std::optional<BatchBy> batch_by{};

  /// These two throw SpecError. Paths in the spec stay relative to the working directory.
  static Spec from_json(std::string_view text);
  static Spec from_file(const std::filesystem::path& path);
};

}  // namespace stoker

#pragma once

#include "client/src/order/stream.hpp"

namespace stoker::client {

/// Applies a loader's `shard` option where a trainer may make its ranks only after the loader has been
/// opened. Its methods throw SpecError where all ranks would get the same batches.
class RankPolicy {
 public:
  enum class Option : std::uint8_t { unset, automatic, named };
  /// What decides the loader's order. Only the plan can be split among ranks here. The others must take their
  /// own share, as a DistributedSampler does.
  enum class Kind : std::uint8_t { plan, sampler, distributed_sampler, lanes };

  RankPolicy(Option option, Kind kind) : option_(option), kind_(kind), settled_(option == Option::named) {}

  /// Whether the order takes its own share, and the option may ask to split it too.
  [[nodiscard]] bool forbids_split() const;
  /// Checks a loader that is about to be opened as one of that many ranks.
  void check_opening(std::int64_t ranks) const;
  /// Refuses a plain sampler on several ranks. It is for a trainer whose users expect it to split their
  /// sampler.
  void require_distributed_sampler(std::uint32_t ranks) const;

  /// Makes the stream follow a process group's shard from the next pass, unless the user has named a shard or
  /// `join` has set one.
  void follow_group(Stream& stream, proto::Shard group) const;
  /// Sets the stream's shard permanently, unless the user has named one. See Plan for `packed`.
  void join(Stream& stream, proto::Shard shard, bool packed);

 private:
  static void take(Stream& stream, proto::Shard shard, bool packed);

  Option option_;
  Kind kind_;
  bool settled_;
};

}  // namespace stoker::client

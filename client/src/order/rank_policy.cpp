#include "client/src/order/rank_policy.hpp"

#include "client/src/api/errors.hpp"
#include "client/src/order/ranks.hpp"

namespace stoker::client {

bool RankPolicy::forbids_split() const {
  return kind_ == Kind::lanes || (kind_ != Kind::plan && option_ != Option::unset);
}

void RankPolicy::check_opening(std::int64_t ranks) const {
  if (ranks == 1) return;
  if (kind_ == Kind::plan && option_ == Option::unset)
    throw SpecError(describe_missing_shard(proto::concat("torch.distributed has ", ranks)));
  if (!forbids_split()) return;
  throw SpecError(
      kind_ == Kind::lanes
          ? "an iterable cannot be split among ranks: have it take its own share, and set shard=(0, 1)"
          : "shard cannot be used with sampler or batch_sampler, which must take its own share");
}

void RankPolicy::require_distributed_sampler(std::uint32_t ranks) const {
  if (kind_ != Kind::sampler || ranks == 1 || option_ == Option::named) return;
  throw SpecError(
      proto::concat("the loader's sampler would give all ", ranks,
                    " ranks the same batches. Use a DistributedSampler; or, if yours takes its own "
                    "share, set shard=(0, 1)."));
}

void RankPolicy::follow_group(Stream& stream, proto::Shard group) const {
  if (settled_) return;
  check_opening(group.world_size);
  if (kind_ == Kind::plan) take(stream, group, false);
}

void RankPolicy::join(Stream& stream, proto::Shard shard, bool packed) {
  if (kind_ == Kind::plan) {
    take(stream, option_ == Option::named ? stream.shard() : shard, packed);
  } else if (option_ != Option::named) {
    check_opening(shard.world_size);
    require_distributed_sampler(shard.world_size);
  }
  settled_ = true;
}

void RankPolicy::take(Stream& stream, proto::Shard shard, bool packed) {
  packed = packed && shard.world_size > 1;
  if (shard.rank == stream.shard().rank && shard.world_size == stream.shard().world_size &&
      packed == stream.packed())
    return;
  if (stream.spec().share)
    throw SpecError("share cannot be used where a trainer splits the loader among ranks after it is made");
  stream.reshard(shard, packed);
}

}  // namespace stoker::client

#pragma once

#include <memory>
#include <stoker/spec.hpp>

#include "client/src/order/batch_order.hpp"
#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// The sampler or the batch sampler of a C++ Spec. At most one of the two is set.
struct SpecSampler {
  SpecSampler() = default;
  /// Throws SpecError if the spec has options that cannot go with its sampler.
  explicit SpecSampler(const Spec& spec);

  explicit operator bool() const { return sampler || batch_sampler; }

  decltype(Spec::sampler) sampler;
  decltype(Spec::batch_sampler) batch_sampler;
};

/// Returns an order whose batches, draws and saved states are those of a Python loader whose sampler gives
/// the same ids. Unless the spec has a shard, each rank of a launcher gets the draws of a DistributedSampler
/// with that rank.
std::unique_ptr<BatchOrder> make_sampler_order(SpecSampler sampler, const proto::Spec& spec,
                                               const proto::Opened& queue);

}  // namespace stoker::client

#pragma once

#include <memory>
#include <stoker/spec.hpp>

#include "client/src/order/batch_order.hpp"
#include "proto/messages.hpp"
#include "proto/spec.hpp"

namespace stoker::client {

/// A C++ Spec's own ids. At most one of the two is set.
struct Sampling {
  Sampling() = default;
  /// Throws SpecError if the spec has options that cannot go with them.
  explicit Sampling(const Spec& spec);

  explicit operator bool() const { return sampler || batch_sampler; }

  decltype(Spec::sampler) sampler;
  decltype(Spec::batch_sampler) batch_sampler;
};

/// Its batches, their draws and its saved states are those of a Python loader whose sampler gives the same
/// ids. Unless the spec has a shard, each rank of a launcher gets the draws of a DistributedSampler with that
/// rank. A cursor's position counts batches.
std::unique_ptr<BatchOrder> make_sampler_order(Sampling sampling, const proto::Spec& spec,
                                               const proto::Opened& queue);

}  // namespace stoker::client

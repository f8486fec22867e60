#pragma once

#include <memory>
#include <vector>

#include "client/src/queue/lease.hpp"
#include "common/ring/segment.hpp"
#include "proto/batch_request.hpp"
#include "proto/messages.hpp"

namespace stoker::client {

using proto::BatchRequest;

/// A delivered batch, as both the C++ and the Python interface see it.
struct BatchData {
  std::shared_ptr<const proto::Opened> queue;
  BatchRequest request;
  std::vector<std::uint8_t> valid;
  std::vector<std::int64_t> skipped;  ///< The bad samples. Any replacements are now in the request's ids.
  /// Each part lies within `memory`. A tensor field has one, a sparse field three, and a list field one for
  /// each row.
  std::vector<proto::Part> parts;
  std::shared_ptr<std::byte> memory;  ///< The slot's extent, or a copy of it.
  std::uint64_t bytes = 0;            ///< The length of the start of `memory` that holds the parts.
  std::uint64_t extent_bytes = 0;     ///< The size of the slot's extent.
  std::optional<Lease> lease;
  std::vector<std::uint64_t> lane_cursors;  ///< Where a stream's lanes are after this batch.

  [[nodiscard]] std::byte* data(const proto::Part& part) const { return memory.get() + part.offset; }
};

/// Describes a filled slot, where `replacements` says that the workers skip bad samples. Throws BadMessage if
/// what the workers left there is invalid.
std::shared_ptr<BatchData> read_slot(std::shared_ptr<const proto::Opened> queue, BatchRequest request,
                                     const common::Mapping& extent, proto::Manifest manifest,
                                     bool replacements);

/// Describes a filled slot of a stream, whose reader has chosen the rows and has left `staging`. The batch
/// has no rows if the stream has ended.
std::shared_ptr<BatchData> read_streamed_slot(std::shared_ptr<const proto::Opened> queue,
                                              BatchRequest request, const common::Mapping& extent,
                                              const common::Mapping& staging, const proto::Slot& slot,
                                              bool replacements);

/// Moves the batch to memory of its own.
void copy_out(BatchData& batch);

}  // namespace stoker::client

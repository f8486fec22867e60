#pragma once

#include <cstdint>

#include "client/src/order/order.hpp"

namespace stoker::client {

/// Which samples make each batch of a Stream: the plan, or a user's sampler.
class BatchOrder {
 public:
  virtual ~BatchOrder() = default;

  /// In the whole of the cursor's epoch.
  [[nodiscard]] virtual std::uint64_t steps(const Cursor& cursor) const = 0;
  /// Whether the epoch has no step left.
  [[nodiscard]] virtual bool ended(const Cursor& cursor) const = 0;
  /// These two are of the step that starts at the cursor, whose epoch has not ended.
  [[nodiscard]] virtual BatchRequest order(const Cursor& cursor) const = 0;
  [[nodiscard]] virtual Cursor advance(const Cursor& cursor) const = 0;
  /// The start of the epoch after one that has ended.
  [[nodiscard]] virtual Cursor next_epoch(const Cursor& cursor) const = 0;
  /// Whether an epoch's orders may be asked for before the user has come to it.
  [[nodiscard]] virtual bool foreseeable() const = 0;

  [[nodiscard]] virtual proto::Document save(const Cursor& cursor) const = 0;
  /// Throws BadSpec if the state is damaged, is of a later version, or is another stream's.
  [[nodiscard]] virtual Cursor load(const proto::Document& state) const = 0;
};

}  // namespace stoker::client

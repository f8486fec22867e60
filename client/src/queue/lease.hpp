#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

namespace stoker::client {

/// Says who may still read the batch in a slot. The slot's queue, its lease and snapshots all refer to it.
struct SlotReaders {
  /// Returns a new one, which `leased` can find for as long as it lives.
  static std::shared_ptr<SlotReaders> make();
  /// Returns those of all this process's slots that have a lease now.
  static std::vector<std::shared_ptr<SlotReaders>> leased();

  std::atomic<const std::byte*> batch = nullptr;  ///< The batch's memory while it has a lease, or else null.
  /// The number of live snapshots that were forked during the lease, and so may refer to the batch.
  std::atomic<int> snapshots = 0;
  /// Owns the batch's extent once the slot has been given a new one.
  std::shared_ptr<void> detached_extent;
};

/// Keeps a slot from being filled again. It may be destroyed on any thread, and after its queue.
class Lease {
 public:
  Lease(std::shared_ptr<SlotReaders> readers, const std::byte* batch) : readers_(std::move(readers)) {
    readers_->batch.store(batch, std::memory_order_relaxed);
  }
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  /// The store releases, and the queue acquires it, so the user's reads come before the slot's next batch.
  ~Lease() { readers_->batch.store(nullptr, std::memory_order_release); }

 private:
  std::shared_ptr<SlotReaders> readers_;
};

}  // namespace stoker::client

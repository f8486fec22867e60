#include "client/src/queue/lease.hpp"

#include <pthread.h>

#include <mutex>

namespace stoker::client {
namespace {

struct AllSlots {
  std::mutex mutex;
  std::vector<std::weak_ptr<SlotReaders>> readers;
};

/// It is never freed, since threads may use it during the exit. It is locked during every fork, so that a
/// child never sees it half changed.
AllSlots& all_slots() {
  static AllSlots* const all = [] {
    const auto unlock = [] { all_slots().mutex.unlock(); };
    ::pthread_atfork([] { all_slots().mutex.lock(); }, unlock, unlock);
    return new AllSlots();
  }();
  return *all;
}

}  // namespace

std::shared_ptr<SlotReaders> SlotReaders::make() {
  auto made = std::make_shared<SlotReaders>();
  AllSlots& all = all_slots();
  const std::scoped_lock lock(all.mutex);
  if (all.readers.size() == all.readers.capacity())
    std::erase_if(all.readers, [](const auto& each) { return each.expired(); });
  all.readers.push_back(made);
  return made;
}

std::vector<std::shared_ptr<SlotReaders>> SlotReaders::leased() {
  std::vector<std::shared_ptr<SlotReaders>> found;
  AllSlots& all = all_slots();
  const std::scoped_lock lock(all.mutex);
  for (const std::weak_ptr<SlotReaders>& each : all.readers) {
    if (auto readers = each.lock(); readers && readers->batch != nullptr) found.push_back(std::move(readers));
  }
  return found;
}

}  // namespace stoker::client

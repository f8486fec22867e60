#include "client/src/copies.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "common/errors.hpp"
#include "proto/text.hpp"

namespace stoker::client {
namespace {

common::Mapping allocate_copy(std::uint64_t bytes) {
  constexpr std::uint64_t kHugePage = 2U << 20U;
  const std::uint64_t alignment = bytes >= 4 * kHugePage ? kHugePage : proto::kAlignment;
  bytes = proto::round_up(std::max<std::uint64_t>(bytes, 1), alignment);
  auto* memory = static_cast<std::byte*>(std::aligned_alloc(alignment, bytes));
  if (memory == nullptr)
    throw common::OutOfMemory("cannot allocate " + proto::format_bytes(bytes) + " for a batch");
  if (alignment == kHugePage) ::madvise(memory, bytes, MADV_HUGEPAGE);
  return {{memory, std::free}, {0, bytes}};
}

}  // namespace

common::Mapping Copies::make(std::span<const std::byte> bytes) {
  // A trainer holds one batch while it takes the next, and a copy to a GPU may hold a third.
  constexpr std::size_t kKept = 3;
  const auto unused = [](const common::Mapping& each) { return each.data.use_count() == 1; };
  std::erase_if(
      recent_, [&](const common::Mapping& each) { return unused(each) && each.extent.bytes < bytes.size(); });
  auto room = std::ranges::find_if(recent_, [&](const common::Mapping& each) {
    return unused(each) && each.extent.bytes >= bytes.size();
  });
  std::atomic_thread_fence(std::memory_order_acquire);
  if (room == recent_.end()) {
    if (recent_.size() == kKept) recent_.erase(recent_.begin());
    room = recent_.insert(recent_.end(), allocate_copy(bytes.size()));
  }
  std::ranges::copy(bytes, room->data.get());
  return {room->data, {0, bytes.size()}};
}

}  // namespace stoker::client

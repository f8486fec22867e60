#include "client/src/queue/copy_pool.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "common/errors.hpp"
#include "common/huge_pages.hpp"
#include "proto/text.hpp"

namespace stoker::client {
namespace {

using common::kHugePage;

/// A copy of this size would not stay in the CPU's caches.
constexpr std::uint64_t kLargeCopy = 4 * kHugePage;

common::Mapping allocate_copy(std::uint64_t bytes) {
  const std::uint64_t alignment = bytes >= kLargeCopy ? kHugePage : proto::kAlignment;
  bytes = proto::round_up(std::max<std::uint64_t>(bytes, 1), alignment);
  auto* memory = static_cast<std::byte*>(std::aligned_alloc(alignment, bytes));
  if (memory == nullptr)
    throw common::OutOfMemory("cannot allocate " + proto::format_bytes(bytes) + " for a batch");
  if (alignment == kHugePage) common::prefer_huge_pages(memory, bytes);
  return {{memory, std::free}, {0, bytes}};
}

/// Copies between aligned addresses with stores that bypass the caches, which halves the time. The C library
/// does that only at far larger sizes.
void copy_bytes(std::span<const std::byte> from, std::byte* to) {
  std::size_t done = 0;
#ifdef __SSE2__
  // Two streams keep more reads in flight than one.
  constexpr std::size_t kStep = 128;
  constexpr std::size_t kAhead = 1024;
  const std::size_t half = from.size() >= kLargeCopy ? (from.size() - kAhead) / (2 * kStep) * kStep : 0;
  for (std::size_t offset = 0; offset < half; offset += kStep) {
    for (const std::size_t start : {offset, half + offset}) {
      __builtin_prefetch(&from[start + kAhead]);
      __builtin_prefetch(&from[start + kAhead + proto::kAlignment]);
      for (std::size_t at = start; at < start + kStep; at += sizeof(__m128i))
        _mm_stream_si128(reinterpret_cast<__m128i*>(to + at),
                         _mm_load_si128(reinterpret_cast<const __m128i*>(&from[at])));
    }
  }
  done = 2 * half;
  _mm_sfence();
#endif
  std::ranges::copy(from.subspan(done), to + done);
}

}  // namespace

common::Mapping CopyPool::make(std::span<const std::byte> bytes) {
  // A trainer holds one batch while it takes the next, and a copy to a GPU may hold a third.
  constexpr std::size_t kKept = 3;
  const auto unused = [](const common::Mapping& each) { return each.data.use_count() == 1; };
  std::erase_if(
      recent_, [&](const common::Mapping& each) { return unused(each) && each.extent.bytes < bytes.size(); });
  auto buffer = std::ranges::find_if(recent_, [&](const common::Mapping& each) {
    return unused(each) && each.extent.bytes >= bytes.size();
  });
  std::atomic_thread_fence(std::memory_order_acquire);
  if (buffer == recent_.end()) {
    if (recent_.size() == kKept) recent_.erase(recent_.begin());
    buffer = recent_.insert(recent_.end(), allocate_copy(bytes.size()));
  }
  copy_bytes(bytes, buffer->data.get());
  return {buffer->data, {0, bytes.size()}};
}

}  // namespace stoker::client

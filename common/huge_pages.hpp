#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace stoker::common {

inline constexpr std::size_t kHugePage = std::size_t{2} << 20U;

/// Asks the kernel to back the memory with as many huge pages as fit into it. Writing to it for the first
/// time then takes far fewer page faults.
inline void prefer_huge_pages(void* memory, std::size_t bytes) {
  if (std::align(kHugePage, kHugePage, memory, bytes) != nullptr)
    ::madvise(memory, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace stoker::common

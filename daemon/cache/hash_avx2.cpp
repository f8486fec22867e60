// This file is compiled for AVX2, which doubles the speed of hashing. It must share no inline function with
// other files, because the linker could pick the AVX2 copy for all of them.

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace stoker::daemon {

uint64_t hash_with_avx2(const char* data, size_t size) { return XXH3_64bits(data, size); }

void update_with_avx2(void* state, const char* data, size_t size) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state), data, size);
}

}  // namespace stoker::daemon

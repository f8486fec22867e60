#include "daemon/cache/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/cache/bytes.hpp"

namespace stoker::daemon {

// hash_avx2.cpp defines these two.
std::uint64_t hash_with_avx2(const char* data, std::size_t size);
void update_with_avx2(void* state, const char* data, std::size_t size);

namespace {

/// XXH3's functions, compiled for one instruction set.
struct Kernels {
  std::uint64_t (*hash)(const char* data, std::size_t size);
  void (*update)(void* state, const char* data, std::size_t size);
};

Kernels kernels() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return {hash_with_avx2, update_with_avx2};
#endif
  return {[](const char* data, std::size_t size) -> std::uint64_t { return XXH3_64bits(data, size); },
          [](void* state, const char* data, std::size_t size) {
            XXH3_64bits_update(static_cast<XXH3_state_t*>(state), data, size);
          }};
}

}  // namespace

struct Hasher::State {
  XXH3_state_t xxh3;
};

Hasher::Hasher() : state_(std::make_unique<State>()) { XXH3_64bits_reset(&state_->xxh3); }

Hasher::~Hasher() = default;

void Hasher::add(std::string_view bytes) { kernels().update(&state_->xxh3, bytes.data(), bytes.size()); }

std::uint64_t Hasher::value() const { return XXH3_64bits_digest(&state_->xxh3); }

std::uint64_t hash(std::string_view bytes) { return kernels().hash(bytes.data(), bytes.size()); }

std::uint64_t sampled_hash(std::string_view bytes) {
  constexpr std::size_t kBlocks = 64;
  constexpr std::size_t kBlockSize = 4096;
  if (bytes.size() <= kBlocks * kBlockSize) return hash(bytes);
  Hasher hasher;
  hasher.add(bytes_of(std::uint64_t{bytes.size()}));
  for (std::size_t block = 0; block < kBlocks; ++block) {
    hasher.add(bytes.substr((bytes.size() - kBlockSize) * block / (kBlocks - 1), kBlockSize));
  }
  return hasher.value();
}

}  // namespace stoker::daemon

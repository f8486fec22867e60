#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace stoker::daemon {

/// Computes the XXH3 hash of a stream of bytes. The result is the same on every machine, and however the
/// stream is split into pieces.
class Hasher {
 public:
  Hasher();
  ~Hasher();

  void add(std::string_view bytes);
  [[nodiscard]] std::uint64_t value() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::uint64_t hash(std::string_view bytes);

/// Hashes the size, both ends and evenly spaced blocks between them, so it is quick for a file of any size.
/// Up to 256 KiB, every byte is hashed.
std::uint64_t sampled_hash(std::string_view bytes);

}  // namespace stoker::daemon

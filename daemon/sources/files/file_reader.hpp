#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace stoker::daemon {

/// Reads whole files, one after another, into one buffer that only grows.
class FileReader {
 public:
  static constexpr std::size_t kLargest = std::size_t{1} << 30U;

  /// Has the kernel bring a regular file into its cache, and does not wait for that.
  static void start_reading(const char* path);

  /// The bytes last until the next call. It blocks on a FIFO until the writer closes it. Throws BadSample.
  std::span<const std::byte> read(const char* path);

 private:
  /// Makes room for `size` bytes, of which the first `kept` are those that it has now.
  void reserve(std::size_t size, std::size_t kept);

  std::unique_ptr<std::byte[]> buffer_;
  std::size_t capacity_ = 0;
};

}  // namespace stoker::daemon

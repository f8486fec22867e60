#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "common/fd.hpp"

namespace stoker::daemon {

/// Reads whole files, one after another, into one buffer that only grows.
class FileReader {
 public:
  static constexpr std::size_t kLargest = std::size_t{1} << 30U;

  /// Asks the kernel to read a regular file into its cache, and does not wait for that.
  static void start_reading(const char* path);

  /// Sets a function that is told of each path before any reader of this process reads it. It may be null.
  static void set_observer(std::function<void(const std::string&)> observer) {
    observer_ = std::move(observer);
  }

  /// Opens a file for a reader that takes only parts of it. It never blocks on a FIFO. Throws BadSample.
  static common::Fd open_in_place(const char* path);

  /// Returns the file's bytes, which stay valid until the next call. On a FIFO it blocks until the writer
  /// closes it. Throws BadSample.
  std::span<const std::byte> read(const char* path);

 private:
  /// Makes room for `size` bytes, and keeps the first `kept` bytes of the buffer.
  void reserve(std::size_t size, std::size_t kept);

  static inline std::function<void(const std::string&)> observer_;
  std::unique_ptr<std::byte[]> buffer_;
  std::size_t capacity_ = 0;
};

}  // namespace stoker::daemon

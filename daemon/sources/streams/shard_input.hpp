#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "common/fd.hpp"
#include "daemon/cache/stamp.hpp"
#include "daemon/remote/download.hpp"
#include "daemon/sources/files/inflater.hpp"

namespace stoker::daemon {

/// Reads one shard after another from front to back, from a disk or a server, and inflates those that are
/// compressed. It writes nothing. Its methods throw BadSpec if a shard is damaged. For any other fault they
/// throw RemoteError, FileChanged or std::system_error.
class ShardInput {
 public:
  struct Options {
    Locator& locator;
    Download::Options download;
    std::function<void()> on_bytes;  ///< It is called after each read of a file, and may throw.
  };

  explicit ShardInput(Options options)
      : locator_(options.locator),
        download_(std::move(options.download)),
        on_bytes_(std::move(options.on_bytes)) {}

  /// Opens a path or an address, and goes to an offset in its inflated contents.
  void open(const std::string& path, bool (*is_compressed)(std::string_view start), std::uint64_t offset);
  [[nodiscard]] bool inflates() const { return static_cast<bool>(inflate_); }
  /// Returns the first four bytes of the contents, if open() has gone to an offset other than 0.
  [[nodiscard]] std::string_view skipped_start() const { return skipped_start_; }
  /// Reads some bytes into `out`, which must have room for kLargestRead, and returns their number. That is 0
  /// only at the end.
  std::size_t read(char* out);

  static constexpr std::size_t kLargestRead = std::size_t{64} << 10U;

 private:
  void open_file(const std::string& path);
  /// Reads the next stored bytes into `out`, and returns the filled part.
  std::string_view read_stored(std::span<char> out);
  std::size_t read_file(std::span<char> out);

  Locator& locator_;
  Download download_;
  std::function<void()> on_bytes_;

  std::string shown_;
  common::Fd file_;  ///< It is empty for an address.
  Stamp stamp_;
  std::uint64_t file_size_ = 0;
  std::uint64_t stored_position_ = 0;
  std::string piece_ = std::string(kLargestRead, '\0');
  std::string_view pending_;  ///< Bytes that have been read for the next call of read().
  std::string skipped_start_;
  Inflate inflate_;
  std::string inflated_;
  std::uint64_t inflated_position_ = 0;
};

}  // namespace stoker::daemon

#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "common/cache_files.hpp"
#include "common/fd.hpp"

namespace stoker::daemon {

/// A file that permanently assigns a range of its bytes to each key. Any number of processes may use it at
/// once.
///
/// A header is followed by the ranges and the levels of a hash table, in the order in which they were added.
/// A key goes into the first level whose bucket for it has room. The file is not mapped, so a full disk or a
/// truncation cannot raise SIGBUS. Its contents may be damaged, so the user of a range must verify what it
/// reads.
class StoreFile {
 public:
  /// Returns whether the file may grow to this size.
  using MayGrow = std::function<bool(std::uint64_t bytes)>;

  /// Opens the file, and creates it if it is missing or has another header. A file that cannot be written is
  /// opened read-only. On failure it returns nothing, with errno set.
  static std::optional<StoreFile> open(const std::filesystem::path& path,
                                       const common::CacheFileHeader& header);

  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] bool writable() const { return writable_; }

  /// Returns the offset of the key's range.
  std::optional<std::uint64_t> find(std::uint64_t key);
  /// Returns the offset of the key's range, and adds a range if the key is new. It gives up if another
  /// process holds the lock for too long, as a stopped one would.
  std::optional<std::uint64_t> reserve(std::uint64_t key, std::uint64_t bytes, const MayGrow& may_grow);

  /// These return whether all the bytes were transferred.
  bool read(std::uint64_t offset, void* out, std::uint64_t bytes) const;
  bool write(std::uint64_t offset, const void* data, std::uint64_t bytes) const;

 private:
  static constexpr std::size_t kLevels = 15;

  /// The part of the header that changes. A process must hold the lock to write it.
  struct Layout {
    std::uint64_t end = 0;
    /// The offset of each level, or 0 if it does not exist yet.
    std::array<std::uint64_t, kLevels> levels{};
  };
  /// A search ends at the key, at a vacant entry for it, or at a level that does not exist yet.
  struct Search {
    std::optional<std::uint64_t> found{};
    std::optional<std::uint64_t> vacancy{};
    std::size_t level = 0;
  };

  StoreFile(common::Fd file, bool writable) : file_(std::move(file)), writable_(writable) {}
  bool check_or_write_header(const common::CacheFileHeader& header);
  bool read_layout();
  Search search(std::uint64_t key);

  common::Fd file_;
  bool writable_;
  Layout layout_;
};

}  // namespace stoker::daemon

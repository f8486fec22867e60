#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "common/cache_files.hpp"
#include "common/fd.hpp"

namespace stoker::daemon {

/// A file that gives each key a range of its bytes, for good. Any number of processes may use it at once.
///
/// It is a header, and then ranges and the levels of a hash table, in the order of their making. A key goes
/// in the first level whose bucket for it has room. Nothing is mapped, so that a full disk or a cut file is
/// no SIGBUS. What is read from it may be damaged, so whoever uses a range must check what it holds.
class StoreFile {
 public:
  /// Says whether the file may grow to this size.
  using MayGrow = std::function<bool(std::uint64_t bytes)>;

  /// Makes it if it is missing or has another label, and only reads it if it cannot be written.
  /// On failure it gives nothing, with errno set.
  static std::optional<StoreFile> open(const std::filesystem::path& path,
                                       const common::CacheFileHeader& label);

  [[nodiscard]] int fd() const { return file_.get(); }
  [[nodiscard]] bool writable() const { return writable_; }

  /// Where the key's range starts.
  std::optional<std::uint64_t> find(std::uint64_t key);
  /// The same, but it makes one for a new key. It gives up on a process that is stopped in this call.
  std::optional<std::uint64_t> reserve(std::uint64_t key, std::uint64_t bytes, const MayGrow& may_grow);

  /// Each returns whether it got all of them across.
  bool read(std::uint64_t offset, void* out, std::uint64_t bytes) const;
  bool write(std::uint64_t offset, const void* data, std::uint64_t bytes) const;

 private:
  static constexpr std::size_t kLevels = 15;

  /// The part of the header that changes, under the lock.
  struct Layout {
    std::uint64_t end = 0;
    std::array<std::uint64_t, kLevels> levels{};  ///< Where each starts, or 0 if it is not made yet.
  };
  /// How a search ended: at the key, at a vacant place for it, or at a level that is not made yet.
  struct Search {
    std::optional<std::uint64_t> found{};
    std::optional<std::uint64_t> vacancy{};
    std::size_t level = 0;
  };

  StoreFile(common::Fd file, bool writable) : file_(std::move(file)), writable_(writable) {}
  bool adopt(const common::CacheFileHeader& label);
  bool read_layout();
  Search search(std::uint64_t key);

  common::Fd file_;
  bool writable_;
  Layout layout_;
};

}  // namespace stoker::daemon

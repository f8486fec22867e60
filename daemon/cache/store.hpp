#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "daemon/cache/store_file.hpp"

namespace stoker::daemon {

/// Stands for a file's bytes. What is kept under it can never be stale.
std::uint64_t content_key(std::span<const std::uint8_t> file);

/// What workers have worked out from a dataset's samples, kept in the cache directory for other workers
/// and later jobs. When it is full it keeps what it has. Nothing that befalls its file is an error: an
/// entry that is missing, half written or damaged is not loaded, and saving it again mends it.
class Store {
 public:
  /// In the file and in memory, each row is followed by this many bytes of checksum.
  static constexpr std::int64_t kSealBytes = 8;

  struct Options {
    std::string kind;
    std::uint64_t version = 0;
    std::string source;  ///< Names the dataset.
    /// Of this file alone. Without one, it shares that of the cache directory.
    std::optional<std::uint64_t> budget{};
    /// How much of a shared budget may be taken, by this file and all others, before it stops growing.
    std::uint64_t eighths = 6;
  };

  /// Rows of equal size, of which any run can be loaded.
  struct Entry {
    std::uint64_t key = 0;
    std::int64_t rows = 0;
    std::int64_t row_bytes = 0;

    [[nodiscard]] std::int64_t stride() const { return row_bytes + kSealBytes; }
  };

  /// The file is opened at the first use, so that each forked worker has its own descriptor. Throws BadSpec.
  explicit Store(Options options);

  /// Says what would keep it from filling its budget, if anything does.
  [[nodiscard]] std::optional<std::string> obstacle() const;

  bool load(const Entry& entry, std::int64_t first, std::int64_t count, std::uint8_t* out);
  /// Has the disk start on rows that will be loaded.
  void read_ahead(const Entry& entry, std::int64_t first, std::int64_t count);
  /// Whether there is room for the entry, which is then set aside.
  bool admits(const Entry& entry) { return reserve(entry).has_value(); }
  /// Writes the rows' checksums into `rows` as well. Returns whether they are kept.
  bool save(const Entry& entry, std::uint8_t* rows) { return save(entry, 0, entry.rows, rows); }
  bool save(const Entry& entry, std::int64_t first, std::int64_t count, std::uint8_t* rows);

 private:
  /// Where an entry starts, which never changes.
  struct Known {
    std::uint64_t key = 0;
    std::optional<std::uint64_t> start{};
  };

  [[nodiscard]] std::optional<StoreFile> open() const;
  bool is_open();
  std::optional<std::uint64_t> find(std::uint64_t key);
  std::optional<std::uint64_t> reserve(const Entry& entry);
  bool may_grow(std::uint64_t bytes, std::uint64_t by);

  Options options_;
  std::filesystem::path path_;
  std::uint64_t limit_;
  std::optional<StoreFile> file_;
  Known last_found_;
  Known last_reserved_;
  bool opened_ = false;
  bool failed_ = false;                 ///< A write has, so no more are tried.
  std::uint64_t refused_ = UINT64_MAX;  ///< The smallest entry that found no room.
  std::uint64_t granted_ = 0;           ///< The size up to which the directory's budget has room for it.
};

}  // namespace stoker::daemon

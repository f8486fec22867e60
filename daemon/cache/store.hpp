#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "daemon/cache/store_file.hpp"

namespace stoker::daemon {

/// Returns a key that depends only on a file's bytes, so an entry that is stored under it can never be stale.
std::uint64_t content_key(std::span<const std::uint8_t> file);

/// Keeps what workers have computed from a dataset's samples in the cache directory, for other workers and
/// later jobs. A full store evicts nothing. Damage to its file is never an error: an entry that is missing,
/// half written or damaged fails to load, and saving it again fixes it.
class Store {
 public:
  /// In the file and in memory, each row is followed by this many bytes of checksum.
  static constexpr std::int64_t kChecksumBytes = 8;

  struct Options {
    std::string kind;
    std::uint64_t version = 0;
    std::string source;  ///< The name of the dataset.
    /// The size limit of this file alone. Without one, the file shares the budget of the cache directory.
    std::optional<std::uint64_t> budget{};
    /// The file stops growing when it and all other files take this many eighths of the shared budget.
    std::uint64_t budget_eighths = 6;
  };

  /// An entry consists of rows of equal size. Any range of its rows can be loaded.
  struct Entry {
    std::uint64_t key = 0;
    std::int64_t rows = 0;
    std::int64_t row_bytes = 0;

    [[nodiscard]] std::int64_t stride() const { return row_bytes + kChecksumBytes; }
  };

  /// The file is opened at the first use, so that each forked worker has its own descriptor. Throws BadSpec.
  explicit Store(Options options);

  /// Returns the reason why the store could not fill its budget, if there is one.
  [[nodiscard]] std::optional<std::string> capacity_problem() const;

  /// Returns the size of the store's file, which is 0 if there is none.
  [[nodiscard]] std::uint64_t size() const;
  /// Returns the size beyond which the file never grows.
  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  /// Closes the file, and removes it unless another Store has it open.
  void remove_unless_in_use();

  /// Returns whether room was ever reserved for the entry.
  bool contains(const Entry& entry);
  bool load(const Entry& entry, std::int64_t first, std::int64_t count, std::uint8_t* out);
  /// Asks the kernel to start reading rows that will be loaded soon.
  void read_ahead(const Entry& entry, std::int64_t first, std::int64_t count);
  /// Reserves room for the entry, and returns whether there was any.
  bool admits(const Entry& entry) { return reserve(entry).has_value(); }
  /// Saves the rows, and returns whether that succeeded. It also writes each row's checksum into `rows`.
  bool save(const Entry& entry, std::uint8_t* rows) { return save(entry, 0, entry.rows, rows); }
  bool save(const Entry& entry, std::int64_t first, std::int64_t count, std::uint8_t* rows);

 private:
  /// The offset of an entry in the file. It never changes, so it can be remembered.
  struct EntryOffset {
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
  EntryOffset last_found_;
  EntryOffset last_reserved_;
  bool opened_ = false;
  bool failed_ = false;  ///< Whether a write has failed. No more writes are tried after that.
  std::uint64_t smallest_refused_ = UINT64_MAX;  ///< The size of the smallest entry that did not fit.
  std::uint64_t granted_ = 0;  ///< The file size up to which the directory's budget is known to have room.
};

}  // namespace stoker::daemon

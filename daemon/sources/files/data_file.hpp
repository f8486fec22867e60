#pragma once

#include <sys/stat.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/fd.hpp"
#include "daemon/cache/mapped_file.hpp"
#include "daemon/cache/stamp.hpp"
#include "daemon/reporter.hpp"
#include "daemon/sources/files/bus_error_guard.hpp"
#include "daemon/sources/files/file_watch.hpp"

namespace stoker::daemon {

/// Identifies the version of a file that a cached file was made from. It is stored at the start of the
/// payload.
struct FileState {
  Stamp stamp;
  std::uint64_t size = 0;
  std::uint64_t sampled_hash = 0;

  bool operator==(const FileState&) const = default;
};

/// Maps a file that a spec names, without copying it. A write to the file changes the mapping too, so data
/// that were read from it can be trusted only after confirm() has passed.
class DataFile {
 public:
  /// Opens the file and checks it with check_data_file(). It never blocks on a FIFO. Throws BadSpec.
  DataFile(std::string path, Reporter& reporter);

  [[nodiscard]] std::string_view bytes() const { return mapping_.bytes(); }
  [[nodiscard]] const FileState& state() const { return state_; }

  /// Returns whether what was read from bytes() can be trusted. If not, the file was only touched, so read it
  /// again. Throws FileChanged.
  [[nodiscard]] bool confirm();

 private:
  [[nodiscard]] bool confirm_by_path();

  std::string path_;
  /// The descriptor follows the file through a rename. If there are very many files, only the first ones keep
  /// theirs.
  common::Fd descriptor_;
  std::string real_path_;  ///< This is set only if the descriptor was closed.
  FileWatch watch_;
  MappedFile mapping_;
  std::optional<BusErrorGuard> guard_;
  FileState state_;
  bool rewritten_ = false;
};

/// Throws BadSpec, which names the path, unless the file is regular and not empty.
void check_data_file(const std::string& path, const struct stat& info);

/// The bytes by which a kind of file is known.
struct FileSignature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view description;
};

/// Returns the description of the first signature that matches `start`, the first bytes of a file.
std::optional<std::string_view> match_signature(std::span<const FileSignature> signatures,
                                                std::string_view start);

/// Recognises the kinds of file that are commonly mistaken for a dataset by their first 512 bytes. Returns
/// what the file is and what to do, as in "a zip archive: unpack it first".
std::optional<std::string_view> describe_mistaken_file(std::string_view start);

}  // namespace stoker::daemon

#pragma once

#include <sys/stat.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/fd.hpp"
#include "daemon/cache/mapping.hpp"
#include "daemon/cache/stamp.hpp"
#include "daemon/reporter.hpp"
#include "daemon/sources/files/bus_error_guard.hpp"
#include "daemon/sources/files/file_watch.hpp"

namespace stoker::daemon {

/// Which state of a file something was made from. It leads the payload of what is cached.
struct FileState {
  Stamp stamp;
  std::uint64_t size = 0;
  std::uint64_t sampled_hash = 0;

  bool operator==(const FileState&) const = default;
};

/// A file that a spec names, mapped where it lies. Whoever writes to the file changes the mapping too, so
/// what is read from it counts only once confirm() has passed.
class DataFile {
 public:
  /// Checks it as check_data_file does, and never waits on a FIFO. Throws BadSpec.
  DataFile(std::string path, Reporter& reporter);

  [[nodiscard]] std::string_view bytes() const { return mapping_.bytes(); }
  [[nodiscard]] const FileState& state() const { return state_; }

  /// Does for what was read from bytes() as Source::confirm_reads does for samples. Throws FileChanged.
  [[nodiscard]] bool confirm();

 private:
  [[nodiscard]] bool confirm_by_path();

  std::string path_;
  /// It follows the file through a rename. Of very many files only the first keep one.
  common::Fd descriptor_;
  std::string real_path_;  ///< Of a file that keeps no descriptor.
  FileWatch watch_;
  Mapping mapping_;
  std::optional<BusErrorGuard> guard_;
  FileState state_;
  bool rewritten_ = false;
};

/// Throws BadSpec, with the path, unless it is a regular file that has something in it.
void check_data_file(const std::string& path, const struct stat& info);

/// The bytes by which a kind of file is known.
struct FileSignature {
  std::size_t offset;
  std::string_view bytes;
  std::string_view description;
};

/// The description of the first signature that a file which begins so has.
std::optional<std::string_view> match_signature(std::span<const FileSignature> signatures,
                                                std::string_view start);

/// What a file that begins so is and what to do about it, for the kinds that are commonly mistaken for a
/// dataset: "a zip archive: unpack it first". 512 bytes are enough.
std::optional<std::string_view> describe_mistaken_file(std::string_view start);

}  // namespace stoker::daemon

#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "daemon/sources/files/contents.hpp"

namespace stoker::daemon {

inline bool is_zip(std::string_view bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
}

/// The arrays in a zip archive. As in NumPy, they are the members that start like an .npy file, whatever
/// their names.
struct Npz {
  struct Member {
    std::string name;  ///< The name has no ".npy" suffix.
    /// The bytes lie in the archive if the member is uncompressed, and otherwise in `index`.
    std::string_view bytes;
  };

  /// Takes a name with or without ".npy". Returns null if there is no such array.
  [[nodiscard]] const Member* find(const std::string& name) const;

  MappedFile index;
  std::vector<Member> members;  ///< The members are in the archive's order, and their names are unique.
  /// Maps each name to its position in `members`.
  std::unordered_map<std::string, std::size_t> positions{};
  /// The members that are not arrays, except for folders and macOS metadata.
  std::vector<std::string> others{};
};

/// Opens the archive. The first open verifies every checksum, and inflates compressed members into the cache
/// directory. `zip` must outlive the result. It warns if two arrays have the same name. Throws BadSpec.
Npz open_npz(const Contents& zip, const std::string& path, Cache& cache, Reporter& reporter);

}  // namespace stoker::daemon

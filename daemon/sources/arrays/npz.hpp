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

/// The arrays in a zip archive. As for NumPy, they are the members that start as an .npy file does, whatever
/// their names.
struct Npz {
  struct Member {
    std::string name;        ///< Without ".npy".
    std::string_view bytes;  ///< Inside the archive if it is stored, or else inside `index`.
  };

  /// Takes a name with or without ".npy". Returns null if there is no such array.
  [[nodiscard]] const Member* find(const std::string& name) const;

  Mapping index;
  std::vector<Member> members;  ///< In the archive's order. No two have one name.
  /// The position in `members` of each, by its name.
  std::unordered_map<std::string, std::size_t> positions{};
  std::vector<std::string> others{};  ///< The members that are no arrays, less folders and macOS's own.
};

/// The first open tests every checksum, and inflates what is compressed into the cache directory.
/// `zip` must outlive the result. It warns where two arrays have one name. Throws BadSpec.
Npz open_npz(const Contents& zip, const std::string& path, Cache& cache, Reporter& reporter);

}  // namespace stoker::daemon

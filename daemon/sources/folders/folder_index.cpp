#include "daemon/sources/folders/folder_index.hpp"

#include <algorithm>

#include "daemon/sources/files/file_names.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Takes `count` records off the front of `rest`, if it has that many.
template <class Record>
bool take(std::string_view& rest, std::uint64_t count, std::span<const Record>& records) {
  static_assert(sizeof(Record) % 8 == 0, "the next array must be aligned too");
  if (count > rest.size() / sizeof(Record)) return false;
  records = {reinterpret_cast<const Record*>(rest.data()), count};
  rest.remove_prefix(records.size_bytes());
  return true;
}

template <class Record, class Predicate>
bool all(std::span<const Record> records, const Predicate& predicate) {
  return std::all_of(records.begin(), records.end(), predicate);
}

}  // namespace

std::optional<FolderIndex> FolderIndex::parse(std::string_view payload) {
  std::span<const Header> first;
  if (!take(payload, 1, first)) return std::nullopt;
  const Header& header = first.front();
  FolderIndex index;
  index.header_ = header;
  if (header.folders == 0 || !take(payload, header.folders, index.folders_) ||
      !take(payload, header.classes, index.classes_) || !take(payload, header.files, index.files_)) {
    return std::nullopt;
  }
  index.text_ = payload;
  const auto inside = [&](Text part) { return std::uint64_t{part.offset} + part.size <= payload.size(); };
  const bool valid =
      inside(header.first_overlooked_file) &&
      all(index.folders_, [&](const Folder& folder) { return inside(folder.path); }) &&
      all(index.classes_, [&](const Class& each) { return inside(each.name); }) &&
      all(index.files_, [&](const File& file) {
        return inside(file.name) && file.folder < header.folders && file.class_index < header.classes;
      });
  return valid ? std::optional(index) : std::nullopt;
}

bool FolderIndex::up_to_date(const std::string& root, Reporter& reporter) const {
  std::size_t checked = 0;
  for (const Folder& folder : folders_) {
    if (Stamp::at(join_path(root, text(folder.path)).c_str()) != folder.stamp) return false;
    if (++checked % 64 == 0) reporter.progress(proto::concat("checking ", root, ": ", checked, " folders"));
  }
  return true;
}

void FolderIndex::append_path(const File& file, std::string& path) const {
  const std::string_view folder = text(folders_[file.folder].path);
  path.append(folder).append(folder.empty() ? 0 : 1, '/').append(text(file.name));
}

}  // namespace stoker::daemon

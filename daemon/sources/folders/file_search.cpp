#include "daemon/sources/folders/file_search.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "daemon/sources/files/file_list.hpp"
#include "daemon/sources/folders/folder_scan.hpp"
#include "proto/errors.hpp"
#include "proto/file_names.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

namespace fs = std::filesystem;
using proto::BadSpec;
using proto::concat;

/// Returns where the pattern has `**` as the name of a folder, or as its last part.
std::size_t find_any_folders(const std::string& pattern) { return ('/' + pattern + '/').find("/**/"); }

/// Works like fnmatch for a path, but lets `**` match any number of folders.
bool matches_at_any_depth(const std::string& pattern, const std::string& path) {
  const std::size_t stars = find_any_folders(pattern);
  if (stars == std::string::npos) return ::fnmatch(pattern.c_str(), path.c_str(), FNM_PATHNAME) == 0;
  const std::string before = pattern.substr(0, stars);
  const std::string after = stars + 3 < pattern.size() ? pattern.substr(stars + 3) : "*";
  bool before_matches = false;
  for (std::size_t start = 0;;) {
    before_matches =
        before_matches || ::fnmatch(before.c_str(), path.substr(0, start).c_str(), FNM_PATHNAME) == 0;
    if (before_matches && matches_at_any_depth(after, path.substr(start))) return true;
    start = path.find('/', start) + 1;
    if (start == 0) return false;
  }
}

class FileSearch {
 public:
  FileSearch(std::span<const std::string_view> extensions, Reporter& reporter)
      : extensions_(extensions), reporter_(reporter) {}

  /// Of the globs that an entry's braces stand for, as in `*.{jpg,png}`, only one needs to match.
  void add_entry(const std::string& entry) {
    bool found = false;
    for (const std::string& each : expand_braces(entry)) {
      if (is_glob(each)) {
        found = add_glob(each) || found;
      } else {
        add_named(each);
        found = true;
      }
    }
    if (!found) throw BadSpec("no file matches " + entry);
  }

  PathList take_files() { return std::move(files_); }

 private:
  void add_named(const std::string& path) {
    std::error_code error;
    if (is_folder(path)) {
      add_folder(path.ends_with('/') ? path : path + '/', "**");
    } else if (fs::exists(fs::symlink_status(path, error))) {
      add_file(path);
    } else {
      throw BadSpec(concat("cannot open ", path, ": ", error.message()));
    }
  }

  /// Returns whether the glob matches a file.
  bool add_glob(const std::string& pattern) {
    if (find_any_folders(pattern) != std::string::npos) {
      const std::string root = pattern.substr(0, pattern.rfind('/', pattern.find_first_of("*?[")) + 1);
      return (root.empty() || is_folder(root)) && add_folder(root, pattern.substr(root.size()));
    }
    bool found = false;
    for (const std::string& path : glob_matches(pattern)) {
      if (is_folder(path)) continue;
      add_file(path);
      found = true;
    }
    return found;
  }

  /// Adds the files whose paths below `root` match the pattern, and returns whether there are any. `root`
  /// ends in a slash, or is empty for the working directory.
  bool add_folder(const std::string& root, const std::string& pattern) {
    const auto [mapping, index] =
        open_folder_index(root.empty() ? "." : root, FolderLayout::all_files, reporter_);
    std::vector<std::string> paths;
    for (const FolderIndex::File& file : index.files()) {
      index.append_path(file, paths.emplace_back());
      if (pattern != "**" && !matches_at_any_depth(pattern, paths.back())) paths.pop_back();
    }
    std::ranges::sort(paths);
    for (const std::string& path : paths) add_file(root + path);
    return !paths.empty();
  }

  void add_file(const std::string& path) {
    if (extensions_.empty() || proto::has_extension_among(path, extensions_)) files_.add(path);
  }

  bool is_folder(const std::string& path) {
    if (++examined_ % 64 == 0) reporter_.progress(concat("checking ", path, ": ", examined_, " files"));
    std::error_code error;
    return fs::is_directory(path, error);
  }

  std::span<const std::string_view> extensions_;
  Reporter& reporter_;
  std::uint64_t examined_ = 0;
  PathList files_;
};

}  // namespace

PathList search_files(std::span<const std::string> entries, std::span<const std::string_view> extensions,
                      Reporter& reporter) {
  FileSearch search(extensions, reporter);
  for (const std::string& entry : entries) search.add_entry(entry);
  PathList files = search.take_files();
  if (files.size() > 0) return files;
  throw BadSpec(concat(entries.front(), entries.size() > 1 ? " and the other paths have" : " has",
                       " no file that ",
                       extensions.empty() ? "is not hidden" : "ends in " + proto::alternatives(extensions)));
}

}  // namespace stoker::daemon

#include "daemon/sources/folders/folder_scan.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <memory>
#include <system_error>
#include <vector>

#include "common/errors.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/files/file_names.hpp"
#include "proto/errors.hpp"
#include "proto/file_names.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;
using Text = FolderIndex::Text;

struct CloseDirectory {
  void operator()(DIR* directory) const { ::closedir(directory); }
};

/// The contents of one directory.
struct Listing {
  std::uint32_t folder = 0;
  std::vector<Text> files;
  std::vector<std::string> subfolders;
};

/// A directory's device and inode.
using Identity = std::pair<dev_t, ino_t>;

class FolderScanner {
 public:
  FolderScanner(const std::string& root, FolderLayout layout, Reporter& reporter)
      : root_(root), layout_(layout), reporter_(reporter) {}

  void run() {
    if (layout_ == FolderLayout::all_files) return add_class("");
    const struct stat info = status("");
    ancestors_.emplace_back(info.st_dev, info.st_ino);
    Listing top = list("", Stamp::of(info));
    loose_files_ = top.files.size();
    std::sort(top.subfolders.begin(), top.subfolders.end(), python_less);
    for (const std::string& name : top.subfolders) add_class(name);
  }

  void write(const Append& append) const {
    append(bytes_of(FolderIndex::Header{folders_.size(), classes_.size(), files_.size(), loose_files_,
                                        paths_hasher_.value(), overlooked_files_, first_overlooked_file_}));
    append(bytes_of_all(std::span(folders_)));
    append(bytes_of_all(std::span(classes_)));
    append(bytes_of_all(std::span(files_)));
    append(text_);
  }

 private:
  /// torchvision sorts a class's folders by their whole paths, which is not the order of a walk: "a b"
  /// comes between "a" and "a/b".
  void add_class(const std::string& name) {
    std::vector<Listing> listings;
    walk(name, listings);
    std::sort(listings.begin(), listings.end(), [&](const Listing& left, const Listing& right) {
      return python_less(path_of(left), path_of(right));
    });
    const std::size_t first = files_.size();
    for (Listing& listing : listings) {
      std::sort(listing.files.begin(), listing.files.end(),
                [&](Text left, Text right) { return python_less(text(left), text(right)); });
      for (const Text file : listing.files) {
        files_.push_back({file, listing.folder, static_cast<std::uint32_t>(classes_.size())});
        paths_hasher_.add(join_path(path_of(listing), text(file)) + '\0');
      }
    }
    classes_.push_back({store_text(name), files_.size() - first});
  }

  void walk(const std::string& path, std::vector<Listing>& listings) {
    const struct stat info = status(path);
    const Identity identity(info.st_dev, info.st_ino);
    if (std::find(ancestors_.begin(), ancestors_.end(), identity) != ancestors_.end()) return;
    listings.push_back(list(path, Stamp::of(info)));
    const std::vector<std::string> subfolders = std::move(listings.back().subfolders);
    ancestors_.push_back(identity);
    for (const std::string& name : subfolders) walk(join_path(path, name), listings);
    ancestors_.pop_back();
  }

  Listing list(const std::string& path, const Stamp& stamp) {
    report();
    wait_until_settled(stamp);
    const std::unique_ptr<DIR, CloseDirectory> directory(::opendir(join_path(root_, path).c_str()));
    if (!directory) fail(path);
    Listing listing;
    listing.folder = watch(path, stamp);
    for (std::uint64_t entries = 1;; ++entries) {
      errno = 0;
      const dirent* entry = ::readdir(directory.get());
      if (entry == nullptr && errno == 0) return listing;
      if (entry == nullptr && errno != EINTR) fail(path);
      if (entry != nullptr) add_entry(directory.get(), *entry, path, listing);
      if (entries % 256 == 0) report();
    }
  }

  void add_entry(DIR* directory, const dirent& entry, const std::string& path, Listing& listing) {
    const std::string_view name = entry.d_name;
    if (proto::is_hidden(name)) return count_if_overlooked(entry, path);
    bool is_folder = entry.d_type == DT_DIR;
    bool broken = false;
    if (entry.d_type == DT_LNK || entry.d_type == DT_UNKNOWN) {
      struct stat info {};
      broken = ::fstatat(::dirfd(directory), entry.d_name, &info, 0) != 0;
      is_folder = !broken && S_ISDIR(info.st_mode);
    }
    if (is_folder) {
      listing.subfolders.emplace_back(name);
    } else if (media_of(layout_).is_sample(name) || layout_ == FolderLayout::all_files) {
      listing.files.push_back(store_text(name));
      ++files_found_;
    } else if (broken) {
      // A broken link's target can appear with no change to this directory, as when a disk is mounted.
      watch(join_path(path, name), Stamp{});
    } else {
      count_if_overlooked(entry, path);
    }
  }

  /// Counts an entry that is not a sample, if it seems to be one in a class folder.
  void count_if_overlooked(const dirent& entry, const std::string& path) {
    if (path.empty() || entry.d_type == DT_DIR || !is_overlooked(entry.d_name, media_of(layout_))) return;
    if (overlooked_files_++ == 0) first_overlooked_file_ = store_text(join_path(path, entry.d_name));
  }

  std::uint32_t watch(std::string_view path, const Stamp& stamp) {
    folders_.push_back({stamp, store_text(path)});
    return static_cast<std::uint32_t>(folders_.size() - 1);
  }

  Text store_text(std::string_view name) {
    if (text_.size() + name.size() > std::numeric_limits<std::uint32_t>::max()) {
      throw BadSpec(concat("the names under ", root_, " take more than 4 GiB: split the folder"));
    }
    const Text kept{static_cast<std::uint32_t>(text_.size()), static_cast<std::uint32_t>(name.size())};
    text_ += name;
    return kept;
  }

  [[nodiscard]] std::string_view text(Text part) const { return {text_.data() + part.offset, part.size}; }
  [[nodiscard]] std::string_view path_of(const Listing& listing) const {
    return text(folders_[listing.folder].path);
  }

  [[nodiscard]] struct stat status(const std::string& path) const {
    struct stat info {};
    if (::stat(join_path(root_, path).c_str(), &info) != 0) fail(path);
    return info;
  }

  [[noreturn]] void fail(const std::string& path) const {
    const std::string cause = std::generic_category().message(errno);
    throw BadSpec(concat("cannot list ", join_path(root_, path), ": ", cause));
  }

  void report() { reporter_.progress(concat("scanning ", root_, ": ", files_found_, " files")); }

  const std::string& root_;
  FolderLayout layout_;
  Reporter& reporter_;
  std::vector<Identity> ancestors_;
  std::uint64_t files_found_ = 0;
  std::uint64_t loose_files_ = 0;
  std::uint64_t overlooked_files_ = 0;
  Text first_overlooked_file_;
  Hasher paths_hasher_;
  std::vector<FolderIndex::Folder> folders_;
  std::vector<FolderIndex::Class> classes_;
  std::vector<FolderIndex::File> files_;
  std::string text_;
};

}  // namespace

void scan_folder(const std::string& root, const Append& append, Reporter& reporter, FolderLayout layout) {
  FolderScanner scan(root, layout, reporter);
  scan.run();
  scan.write(append);
}

MappedFolderIndex open_folder_index(const std::string& root, FolderLayout layout, Reporter& reporter) {
  const auto usable = [&](std::string_view payload) {
    const std::optional<FolderIndex> index = FolderIndex::parse(payload);
    return index && index->up_to_date(root, reporter);
  };
  const auto build = [&](const Append& append) {
    scan_folder(root, append, reporter, layout);
    // Returns freed memory to the system, because every worker would otherwise inherit it.
    ::malloc_trim(0);
  };
  CachedFile cached = Cache(reporter).open_or_build(
      {.kind = layout == FolderLayout::all_files ? "files" : concat(media_of(layout).noun, "_folder"),
       .path = root,
       .version = FolderIndex::kVersion,
       .usable = usable,
       .build = build});
  const std::optional<FolderIndex> index = FolderIndex::parse(cached.payload);
  if (!index) throw common::Bug("the index of " + root + " is malformed");
  return {std::move(cached.mapping), *index};
}

}  // namespace stoker::daemon

#include "daemon/sources/files/data_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

constexpr std::array kSignatures{
    FileSignature{0, "version https://git-lfs", "a Git LFS pointer: fetch the data with `git lfs pull`"},
    FileSignature{0, "PK\x03\x04", "a zip archive: unpack it first"},
    FileSignature{257, "ustar", "a tar archive: unpack it first"},
    FileSignature{0, "\x1f\x8b", "compressed with gzip once more: decompress it first"},
    FileSignature{0, "BZh", "compressed with bzip2: decompress it first"},
    FileSignature{0, "\3757zXZ", "compressed with xz: decompress it first"},
    FileSignature{0, "\x28\xb5\x2f\xfd", "compressed with zstd: decompress it first"},
    FileSignature{0, "\x93NUMPY", "a NumPy array"},
    FileSignature{0, "\x89PNG", "a PNG image"},
    FileSignature{0, "\xff\xd8\xff", "a JPEG image"},
    FileSignature{0, "<?xml", "an XML document, probably a server's error message: download the data again"},
};

bool is_html(std::string_view start) {
  constexpr std::array<std::string_view, 4> kTags{"<!doctype html", "<html", "<head", "<body"};
  const std::string text = proto::lowered(start);
  return std::any_of(kTags.begin(), kTags.end(),
                     [&](auto tag) { return text.find(tag) != std::string::npos; });
}

[[noreturn]] void fail_to(std::string_view verb, const std::string& path) {
  throw BadSpec(concat("cannot ", verb, " ", path, ": ", std::generic_category().message(errno)));
}

/// Returns whether the descriptor may stay open. A new descriptor has the lowest free number, so this keeps
/// data files within a quarter of the limit.
bool can_spare(const common::Fd& descriptor) {
  rlimit limit{};
  return ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(descriptor.get()) < std::min<rlim_t>(limit.rlim_cur / 4, 512);
}

}  // namespace

void check_data_file(const std::string& path, const struct stat& info) {
  if (S_ISDIR(info.st_mode)) throw BadSpec(path + " is a directory: name the files inside it");
  if (!S_ISREG(info.st_mode)) throw BadSpec(path + " is not a regular file: save its contents to one");
  if (info.st_size == 0) throw BadSpec(path + " is empty: download it again, or leave it out");
}

DataFile::DataFile(std::string path, Reporter& reporter)
    : path_(std::move(path)), descriptor_(common::open_file(path_.c_str(), O_RDONLY | O_NONBLOCK)) {
  struct stat info {};
  if (!descriptor_ || ::fstat(descriptor_.get(), &info) != 0) fail_to("open", path_);
  check_data_file(path_, info);
  watch_ = FileWatch(path_, info);
  std::optional<MappedFile> mapping = MappedFile::of(descriptor_.get());
  if (!mapping) fail_to("map", path_);
  mapping_ = std::move(*mapping);
  if (std::ssize(bytes()) != info.st_size) throw FileChanged(path_, "changed");
  guard_.emplace(bytes());
  state_ = {Stamp::of(info), bytes().size(), sampled_hash(bytes())};
  reporter.opened_file(path_, watch_.version() ^ hash(bytes_of(state_.sampled_hash)));
  if (can_spare(descriptor_)) return;
  descriptor_.reset();
  std::error_code error;
  real_path_ = std::filesystem::canonical(path_, error);
}

bool DataFile::confirm() {
  const bool trusted = descriptor_ ? watch_.confirm(descriptor_.get(), path_) : confirm_by_path();
  // The watch does not hash a large file, so it misses a rewrite that sets the modification time back.
  if (!trusted) rewritten_ = sampled_hash(bytes()) != state_.sampled_hash;
  if (guard_ && guard_->tripped())
    throw FileChanged(path_, "changed, or its storage has failed to give a part of it,");
  if (rewritten_) throw FileChanged(path_, "changed");
  return trusted;
}

bool DataFile::confirm_by_path() {
  struct stat info {};
  if (::stat(real_path_.c_str(), &info) == 0 && watch_.untouched(info)) return true;
  const common::Fd file = common::open_file(real_path_.c_str(), O_RDONLY | O_NONBLOCK);
  if (!file) throw FileChanged::gone(path_);
  return watch_.confirm(file.get(), path_);
}

std::optional<std::string_view> match_signature(std::span<const FileSignature> signatures,
                                                std::string_view start) {
  for (const auto& [offset, bytes, description] : signatures) {
    if (start.size() > offset && start.substr(offset).starts_with(bytes)) return description;
  }
  return std::nullopt;
}

std::optional<std::string_view> describe_mistaken_file(std::string_view start) {
  start = start.substr(0, 512);
  if (const auto description = match_signature(kSignatures, start)) return description;
  if (is_html(start)) return "an HTML page, probably a server's error or login page: download the data again";
  return std::nullopt;
}

}  // namespace stoker::daemon

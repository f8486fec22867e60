#include "common/cache_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>

#include "common/fd.hpp"
#include "common/paths.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::common {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "STOKER";

/// Returns a lock on a file's first byte. A process that uses a cache file holds such a read lock.
struct flock first_byte(short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_len = 1;
  return lock;
}

std::optional<CacheFile> examine(const fs::path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
  struct stat info {};
  CacheFileHeader header;
  if (!file || ::fstat(file.get(), &info) != 0 || !S_ISREG(info.st_mode) ||
      ::read(file.get(), &header, sizeof(header)) != sizeof(header) ||
      !std::equal(kMagic.begin(), kMagic.end(), header.magic.begin())) {
    return std::nullopt;
  }
  struct flock lock = first_byte(F_WRLCK);
  const std::string name = path.filename();
  return CacheFile{.path = path,
                   .kind = name.substr(0, name.find('-')),
                   .source = {header.source.begin(), std::ranges::find(header.source, '\0')},
                   .bytes = static_cast<std::uint64_t>(info.st_size),
                   .last_used = info.st_mtim.tv_sec * 1'000'000'000 + info.st_mtim.tv_nsec,
                   .in_use = ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK};
}

/// Returns whether the name has the form KIND-HASH, with a hash of 16 hexadecimal digits.
bool has_our_name(const std::string& name) {
  const std::size_t dash = name.find('-');
  return dash != std::string::npos && name.size() == dash + 17 &&
         name.find_first_not_of("0123456789abcdef", dash + 1) == std::string::npos;
}

}  // namespace

CacheFileHeader::CacheFileHeader(char format, std::uint64_t kind_version, std::string_view made_from)
    : version(kind_version) {
  kMagic.copy(magic.data(), kMagic.size());
  magic[6] = format;
  magic[7] = '1';
  made_from.copy(source.data(), source.size(), made_from.size() - std::min(made_from.size(), source.size()));
}

std::vector<CacheFile> list_cache_files() {
  std::vector<CacheFile> files;
  std::error_code error;
  for (fs::directory_iterator entry(cache_directory(), error), end; !error && entry != end;
       entry.increment(error)) {
    if (!has_our_name(entry->path().filename())) continue;
    if (auto file = examine(entry->path())) files.push_back(std::move(*file));
  }
  std::ranges::sort(files, {}, &CacheFile::last_used);
  return files;
}

bool remove_cache_file(const CacheFile& file) {
  ::unlink((file.path.string() + ".lock").c_str());
  return ::unlink(file.path.c_str()) == 0 || errno == ENOENT;
}

void mark_in_use(int fd) {
  // A file that cannot be marked is at worst evicted early.
  const struct flock lock = first_byte(F_RDLCK);
  ::fcntl(fd, F_OFD_SETLK, &lock);
  ::futimens(fd, nullptr);
}

std::uint64_t cache_budget() {
  const std::string given = environment("STOKER_CACHE_SIZE").value_or("16GiB");
  if (const auto bytes = proto::parse_bytes(given)) return *bytes;
  throw proto::BadSpec(proto::concat("STOKER_CACHE_SIZE must be a size such as 16GiB, not \"", given, "\""));
}

}  // namespace stoker::common

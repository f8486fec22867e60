#include "daemon/cache/store_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>

#include "common/random.hpp"
#include "daemon/cache/directory.hpp"

namespace stoker::daemon {
namespace {

using common::CacheFileHeader;

constexpr std::uint64_t kHeaderBytes = 576;
constexpr std::uint64_t kLargestFile = std::uint64_t{1} << 50U;

/// One entry of the hash table. It is vacant while its offset is 0.
struct BucketEntry {
  std::uint64_t key = 0;
  std::uint64_t offset = 0;
};
using Bucket = std::array<BucketEntry, 16>;

std::uint64_t buckets_in(std::size_t level) { return std::uint64_t{2} << (2 * level); }

std::uint64_t bucket_offset(std::uint64_t key, std::size_t level) {
  return common::derive(key, level) % buckets_in(level) * sizeof(Bucket);
}

/// Holds the lock for changing the layout and the hash table, which is a lock on the file's second byte. The
/// lock belongs to the open file description, so no two processes may share one.
class Lock {
 public:
  explicit Lock(int fd) : fd_(fd) {
    constexpr int kTries = 50;
    for (int tries = 0; !(held_ = set(F_WRLCK)) && (errno == EAGAIN || errno == EACCES) && tries < kTries;
         ++tries) {
      std::this_thread::sleep_for(std::chrono::microseconds(10 * tries));
    }
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    if (held_) set(F_UNLCK);
  }

  explicit operator bool() const { return held_; }

 private:
  bool set(short type) const {
    struct flock lock {};
    lock.l_type = type;
    lock.l_start = 1;
    lock.l_len = 1;
    return ::fcntl(fd_, F_OFD_SETLK, &lock) == 0;
  }

  int fd_;
  bool held_ = false;
};

template <class Call, class Byte>
bool transfer(Call call, int fd, Byte* data, std::uint64_t bytes, std::uint64_t offset) {
  while (bytes > 0) {
    const ssize_t done = call(fd, data, bytes, static_cast<off_t>(offset));
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) return false;
    data += done;
    offset += done;
    bytes -= done;
  }
  return true;
}

}  // namespace

std::optional<StoreFile> StoreFile::open(const std::filesystem::path& path, const CacheFileHeader& header) {
  static_assert(sizeof(CacheFileHeader) + sizeof(Layout) == kHeaderBytes);
  make_private_directory(path.parent_path());
  for (const bool again : {false, true}) {
    common::Fd file = common::open_file(path.c_str(), O_RDWR | O_CREAT | O_NONBLOCK);
    const bool writable = static_cast<bool>(file);
    const int why = errno;
    if (!writable) file = common::open_file(path.c_str(), O_RDONLY | O_NONBLOCK);
    errno = why;
    if (!file) break;
    StoreFile store(std::move(file), writable);
    if (store.check_or_write_header(header)) return store;
    if (again || !writable || ::unlink(path.c_str()) != 0) break;
  }
  return std::nullopt;
}

bool StoreFile::check_or_write_header(const CacheFileHeader& header) {
  // Creating the file needs no lock: every process that finds it empty writes the same header, and a layout
  // of zeros is valid.
  CacheFileHeader found;
  const bool has_header = read(0, &found, sizeof(found));
  if (has_header ? found != header : !write(0, &header, sizeof(header))) return false;
  common::mark_in_use(fd());
  return read_layout();
}

bool StoreFile::read_layout() {
  if (!read(sizeof(CacheFileHeader), &layout_, sizeof(layout_))) layout_ = {};
  return layout_.end < kLargestFile && std::ranges::all_of(layout_.levels, [this](std::uint64_t start) {
           return start == 0 || (start >= kHeaderBytes && start <= layout_.end);
         });
}

StoreFile::Search StoreFile::search(std::uint64_t key) {
  std::size_t level = 0;
  for (; level < kLevels; ++level) {
    if (layout_.levels[level] == 0 && (!read_layout() || layout_.levels[level] == 0)) break;
    const std::uint64_t start = layout_.levels[level] + bucket_offset(key, level);
    // A bucket past the end of the file has never been written, so the read fails and leaves it zero.
    Bucket bucket;
    read(start, bucket.data(), sizeof(bucket));
    for (std::size_t i = 0; i < bucket.size(); ++i) {
      if (bucket[i].offset == 0) return {.vacancy = start + i * sizeof(BucketEntry)};
      if (bucket[i].key == key) return {.found = bucket[i].offset};
    }
  }
  return {.level = level};
}

std::optional<std::uint64_t> StoreFile::find(std::uint64_t key) { return search(key).found; }

std::optional<std::uint64_t> StoreFile::reserve(std::uint64_t key, std::uint64_t bytes,
                                                const MayGrow& may_grow) {
  const Lock lock(fd());
  struct stat info {};
  if (!lock || !read_layout() || ::fstat(fd(), &info) != 0) return std::nullopt;
  Search result = search(key);
  // After a loss of power the header may lag behind the file.
  Layout next = layout_;
  next.end = std::max({next.end, static_cast<std::uint64_t>(info.st_size), kHeaderBytes});
  if (result.found) {
    const bool inside =
        *result.found >= kHeaderBytes && *result.found <= next.end - std::min(next.end, bytes);
    return inside ? result.found : std::nullopt;
  }
  if (!result.vacancy) {
    if (result.level == kLevels) return std::nullopt;
    next.levels[result.level] = next.end;
    result.vacancy = next.end + bucket_offset(key, result.level);
    next.end += buckets_in(result.level) * sizeof(Bucket);
  }
  const BucketEntry entry{key, next.end};
  next.end += bytes;
  // The layout is written before the table entry, so a process that dies here wastes one range at most.
  if (!may_grow(next.end) || !write(sizeof(CacheFileHeader), &next, sizeof(next))) return std::nullopt;
  layout_ = next;
  return write(*result.vacancy, &entry, sizeof(entry)) ? std::optional(entry.offset) : std::nullopt;
}

bool StoreFile::read(std::uint64_t offset, void* out, std::uint64_t bytes) const {
  return transfer(::pread, fd(), static_cast<char*>(out), bytes, offset);
}

bool StoreFile::write(std::uint64_t offset, const void* data, std::uint64_t bytes) const {
  return transfer(::pwrite, fd(), static_cast<const char*>(data), bytes, offset);
}

}  // namespace stoker::daemon

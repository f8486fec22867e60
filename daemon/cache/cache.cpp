#include "daemon/cache/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <random>
#include <thread>

#include "common/cache_files.hpp"
#include "common/errors.hpp"
#include "common/fd.hpp"
#include "common/paths.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/directory.hpp"
#include "daemon/cache/hash.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

namespace fs = std::filesystem;
using common::Fd;
using proto::concat;

/// The number of bytes that are checksummed between two progress reports, or written between two flushes.
constexpr std::size_t kChunkBytes = std::size_t{64} << 20U;

struct Header {
  common::CacheFileHeader file_header;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
  std::array<std::uint64_t, 6> reserved{};

  bool operator==(const Header&) const = default;
};
static_assert(sizeof(Header) == 512);

/// Signals that the cached file could not be written. Errors in building its payload have other types.
class Unwritable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_unwritable() { throw Unwritable(std::generic_category().message(errno)); }

std::string source_of(const CacheRequest& request) {
  std::error_code error;
  const fs::path canonical = fs::canonical(request.path, error);
  return error ? request.path : canonical.string();
}

common::CacheFileHeader file_header_of(const CacheRequest& request) {
  return {'C', request.version, source_of(request)};
}

std::optional<CachedFile> load(const fs::path& path, const CacheRequest& request, Reporter& reporter) {
  const Fd file = common::open_file(path.c_str(), O_RDONLY | O_NONBLOCK);
  std::optional<MappedFile> mapping = file ? MappedFile::of(file.get()) : std::nullopt;
  if (!mapping || mapping->bytes().size() < sizeof(Header)) return std::nullopt;
  Header header;
  std::memcpy(&header, mapping->bytes().data(), sizeof(header));
  const std::string_view payload = mapping->bytes().substr(sizeof(header));
  if (header !=
      Header{.file_header = file_header_of(request), .size = payload.size(), .checksum = header.checksum}) {
    return std::nullopt;
  }
  Hasher hasher;
  for (std::size_t done = 0; done < payload.size(); done += kChunkBytes) {
    if (done > 0)
      reporter.progress(concat("checking the cache of ", request.path, ": ", proto::format_bytes(done)));
    hasher.add(payload.substr(done, kChunkBytes));
  }
  if (hasher.value() != header.checksum || !request.usable(payload)) return std::nullopt;
  common::mark_in_use(file.get());
  return CachedFile{std::move(*mapping), payload};
}

/// Flushes the file if it is on a network filesystem, which may not report a full disk until then. A local
/// file needs no flush, because one that a power cut leaves incomplete fails its checksum.
void flush(const Fd& file) {
  if (!cache_is_remote()) return;
  while (::fdatasync(file.get()) != 0 && errno != EINVAL) {
    if (errno != EINTR) throw_unwritable();
  }
}

std::string no_room_for(std::uint64_t bytes, const CacheRequest& request) {
  return concat("the cache directory's budget of ", proto::format_bytes(common::cache_budget()),
                " has no room for the ", proto::format_bytes(bytes), " made from ", request.path);
}

[[noreturn]] void throw_over_budget(std::uint64_t bytes, const CacheRequest& request) {
  throw proto::BadSpec(no_room_for(bytes, request) + ": decompress it yourself, or raise STOKER_CACHE_SIZE");
}

/// Builds the cached file in `file`. The header is written last, so an incomplete file is never taken for a
/// complete one.
CachedFile build_into(const Fd& file, const CacheRequest& request) {
  if (!file || ::lseek(file.get(), sizeof(Header), SEEK_SET) < 0) throw_unwritable();
  Header header{.file_header = file_header_of(request)};
  Hasher hasher;
  const std::uint64_t limit = request.must_fit ? common::cache_budget() : UINT64_MAX;
  request.build([&](std::string_view bytes) {
    if (header.size + bytes.size() > limit) throw_over_budget(header.size + bytes.size(), request);
    if (!common::write_all(file.get(), bytes)) throw_unwritable();
    if (header.size % kChunkBytes + bytes.size() >= kChunkBytes) flush(file);
    header.size += bytes.size();
    hasher.add(bytes);
  });
  header.checksum = hasher.value();
  if (::lseek(file.get(), 0, SEEK_SET) < 0 || !common::write_all(file.get(), bytes_of(header))) {
    throw_unwritable();
  }
  flush(file);
  std::optional<MappedFile> mapping = MappedFile::of(file.get());
  if (!mapping) throw_unwritable();
  const std::string_view payload = mapping->bytes().substr(sizeof(header));
  return {std::move(*mapping), payload};
}

/// Waits for the lock on building `path`, which is held until the returned descriptor closes. The descriptor
/// is empty if the filesystem has no locks, or if the wait is so long that the holder may be suspended. The
/// caller then builds the file without the lock.
Fd lock(const fs::path& path, const CacheRequest& request, Reporter& reporter) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(10);
  Fd file = common::open_file((path.string() + ".lock").c_str(), O_RDWR | O_CREAT);
  if (!file) throw_unwritable();
  while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) return {};
    if (std::chrono::steady_clock::now() > deadline) return {};
    reporter.progress(concat("waiting for another process to read ", request.path));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return file;
}

/// A cached file that is being written. If the filesystem allows it, the file has no name until it is
/// complete.
class PendingCacheFile {
 public:
  /// Every builder that holds the lock uses the same temporary name, so it removes what a killed builder
  /// left.
  PendingCacheFile(fs::path path, bool locked)
      : path_(std::move(path)),
        temporary_path_(
            concat(path_.string(), ".part", locked ? "" : std::to_string(std::random_device()()))) {
    ::unlink(temporary_path_.c_str());
    file_ = common::open_file(path_.parent_path().c_str(), O_RDWR | O_TMPFILE);
    named_ = !file_ || ::access(descriptor_path().c_str(), F_OK) != 0;
    if (named_) file_ = common::open_file(temporary_path_.c_str(), O_RDWR | O_CREAT | O_EXCL);
    if (!file_) throw_unwritable();
  }
  PendingCacheFile(const PendingCacheFile&) = delete;
  PendingCacheFile& operator=(const PendingCacheFile&) = delete;
  ~PendingCacheFile() { ::unlink(temporary_path_.c_str()); }

  [[nodiscard]] const Fd& file() const { return file_; }

  /// Gives the file its final name. That takes a link and then a rename, because a link cannot replace a
  /// file.
  void publish() {
    if (!named_ && ::linkat(AT_FDCWD, descriptor_path().c_str(), AT_FDCWD, temporary_path_.c_str(),
                            AT_SYMLINK_FOLLOW) != 0) {
      throw_unwritable();
    }
    if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) throw_unwritable();
  }

 private:
  [[nodiscard]] std::string descriptor_path() const { return concat("/proc/self/fd/", file_.get()); }

  fs::path path_;
  std::string temporary_path_;
  Fd file_;
  bool named_ = false;
};

CachedFile build_on_disk(const fs::path& path, const CacheRequest& request, Reporter& reporter) {
  if (!make_private_directory(path.parent_path())) throw_unwritable();
  const Fd held = lock(path, request, reporter);
  if (auto built_meanwhile = load(path, request, reporter)) return std::move(*built_meanwhile);
  PendingCacheFile pending(path, static_cast<bool>(held));
  CachedFile built = build_into(pending.file(), request);
  common::mark_in_use(pending.file().get());
  const std::uint64_t bytes = built.mapping.bytes().size();
  if (make_room(path, bytes, common::cache_budget())) {
    pending.publish();
  } else {
    if (request.must_fit) throw_over_budget(bytes, request);
    reporter.warn(no_room_for(bytes, request) + ", so every open reads that anew: raise STOKER_CACHE_SIZE");
  }
  return built;
}

CachedFile build_in_memory(const CacheRequest& request) {
  try {
    return build_into(Fd(::memfd_create("stoker-cache", MFD_CLOEXEC)), request);
  } catch (const Unwritable& error) {
    throw common::OutOfMemory(
        concat("no room for the cache of ", request.path, " on disk or in memory: ", error.what()));
  }
}

}  // namespace

void Cache::visit_all(std::string_view kind, std::uint64_t version,
                      const std::function<bool(CachedFile file)>& visit) {
  std::vector<common::CacheFile> files = common::list_cache_files();
  std::ranges::reverse(files);
  for (const common::CacheFile& each : files) {
    if (each.kind != kind) continue;
    const Fd file = common::open_file(each.path.c_str(), O_RDONLY | O_NONBLOCK);
    std::optional<MappedFile> mapping = file ? MappedFile::of(file.get()) : std::nullopt;
    const common::CacheFileHeader expected('C', version, each.source);
    if (!mapping || mapping->bytes().size() < sizeof(Header) ||
        !mapping->bytes().starts_with(bytes_of(expected)))
      continue;
    const std::string_view payload = mapping->bytes().substr(sizeof(Header));
    if (!visit({std::move(*mapping), payload})) return;
  }
}

CachedFile Cache::open_or_build(const CacheRequest& request) {
  const fs::path directory = common::cache_directory();
  const fs::path path = cache_path(request.kind, source_of(request));
  if (auto cached = load(path, request, reporter_)) return std::move(*cached);
  try {
    return build_on_disk(path, request, reporter_);
  } catch (const Unwritable& error) {
    if (!std::exchange(warned_, true)) {
      reporter_.warn(concat("cannot write to the cache directory ", directory.string(), " (", error.what(),
                            "), so every open reads ", request.path,
                            " anew: set STOKER_CACHE_DIR to a writable directory with room"));
    }
  }
  return build_in_memory(request);
}

}  // namespace stoker::daemon

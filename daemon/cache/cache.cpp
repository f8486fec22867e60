#include "daemon/cache/cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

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

/// How much is checksummed or flushed between two chances to report progress.
constexpr std::size_t kStride = std::size_t{64} << 20U;

struct Header {
  common::CacheFileHeader label;
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
  std::array<std::uint64_t, 6> reserved{};

  bool operator==(const Header&) const = default;
};
static_assert(sizeof(Header) == 512);

/// The place for a file has failed, as opposed to its recipe.
class Unwritable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

[[noreturn]] void throw_unwritable() { throw Unwritable(std::generic_category().message(errno)); }

std::string source_of(const Recipe& recipe) {
  std::error_code error;
  const fs::path canonical = fs::canonical(recipe.path, error);
  return error ? recipe.path : canonical.string();
}

common::CacheFileHeader label_of(const Recipe& recipe) { return {'C', recipe.version, source_of(recipe)}; }

std::optional<CachedFile> load(const fs::path& path, const Recipe& recipe, Reporter& reporter) {
  const Fd file = common::open_file(path.c_str(), O_RDONLY | O_NONBLOCK);
  std::optional<Mapping> mapping = file ? Mapping::of(file.get()) : std::nullopt;
  if (!mapping || mapping->bytes().size() < sizeof(Header)) return std::nullopt;
  Header header;
  std::memcpy(&header, mapping->bytes().data(), sizeof(header));
  const std::string_view payload = mapping->bytes().substr(sizeof(header));
  if (header != Header{.label = label_of(recipe), .size = payload.size(), .checksum = header.checksum}) {
    return std::nullopt;
  }
  Hasher hasher;
  for (std::size_t done = 0; done < payload.size(); done += kStride) {
    if (done > 0)
      reporter.progress(concat("checking the cache of ", recipe.path, ": ", proto::format_bytes(done)));
    hasher.add(payload.substr(done, kStride));
  }
  if (hasher.value() != header.checksum || !recipe.usable(payload)) return std::nullopt;
  common::mark_in_use(file.get());
  return CachedFile{std::move(*mapping), payload};
}

/// A network filesystem may not tell of a full disk before this. A local one need not be waited for: a file
/// that a power cut tears fails its checksum.
void flush(const Fd& file) {
  if (!cache_is_remote()) return;
  while (::fdatasync(file.get()) != 0 && errno != EINVAL) {
    if (errno != EINTR) throw_unwritable();
  }
}

std::string no_room_for(std::uint64_t bytes, const Recipe& recipe) {
  return concat("the cache directory's budget of ", proto::format_bytes(common::cache_budget()),
                " has no room for the ", proto::format_bytes(bytes), " made from ", recipe.path);
}

[[noreturn]] void refuse(std::uint64_t bytes, const Recipe& recipe) {
  throw proto::BadSpec(no_room_for(bytes, recipe) + ": decompress it yourself, or raise STOKER_CACHE_SIZE");
}

/// The header goes in last, so a file that is cut short anywhere is not taken for a whole one.
CachedFile build_into(const Fd& file, const Recipe& recipe) {
  if (!file || ::lseek(file.get(), sizeof(Header), SEEK_SET) < 0) throw_unwritable();
  Header header{.label = label_of(recipe)};
  Hasher hasher;
  const std::uint64_t limit = recipe.must_fit ? common::cache_budget() : UINT64_MAX;
  recipe.build([&](std::string_view bytes) {
    if (header.size + bytes.size() > limit) refuse(header.size + bytes.size(), recipe);
    if (!common::write_all(file.get(), bytes)) throw_unwritable();
    if (header.size % kStride + bytes.size() >= kStride) flush(file);
    header.size += bytes.size();
    hasher.add(bytes);
  });
  header.checksum = hasher.value();
  if (::lseek(file.get(), 0, SEEK_SET) < 0 || !common::write_all(file.get(), bytes_of(header))) {
    throw_unwritable();
  }
  flush(file);
  std::optional<Mapping> mapping = Mapping::of(file.get());
  if (!mapping) throw_unwritable();
  const std::string_view payload = mapping->bytes().substr(sizeof(header));
  return {std::move(*mapping), payload};
}

/// Waits for the right to build `path`, which lasts as long as the descriptor. It gives none where the
/// filesystem has no locks, or after so long that the holder may be suspended. The caller then builds too.
Fd lock(const fs::path& path, const Recipe& recipe, Reporter& reporter) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(10);
  Fd file = common::open_file((path.string() + ".lock").c_str(), O_RDWR | O_CREAT);
  if (!file) throw_unwritable();
  while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) return {};
    if (std::chrono::steady_clock::now() > deadline) return {};
    reporter.progress(concat("waiting for another process to read ", recipe.path));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return file;
}

/// A file on its way into the cache. It has no name until it is whole, where the filesystem allows that.
class PendingImage {
 public:
  /// Under the lock every builder uses one name, and so clears away what a killed one left.
  PendingImage(fs::path path, bool locked)
      : path_(std::move(path)),
        draft_path_(concat(path_.string(), ".part", locked ? "" : std::to_string(std::random_device()()))) {
    ::unlink(draft_path_.c_str());
    file_ = common::open_file(path_.parent_path().c_str(), O_RDWR | O_TMPFILE);
    named_ = !file_ || ::access(descriptor_path().c_str(), F_OK) != 0;
    if (named_) file_ = common::open_file(draft_path_.c_str(), O_RDWR | O_CREAT | O_EXCL);
    if (!file_) throw_unwritable();
  }
  PendingImage(const PendingImage&) = delete;
  PendingImage& operator=(const PendingImage&) = delete;
  ~PendingImage() { ::unlink(draft_path_.c_str()); }

  [[nodiscard]] const Fd& file() const { return file_; }

  /// A link cannot replace a file, hence the two steps.
  void publish() {
    if (!named_ && ::linkat(AT_FDCWD, descriptor_path().c_str(), AT_FDCWD, draft_path_.c_str(),
                            AT_SYMLINK_FOLLOW) != 0) {
      throw_unwritable();
    }
    if (std::rename(draft_path_.c_str(), path_.c_str()) != 0) throw_unwritable();
  }

 private:
  [[nodiscard]] std::string descriptor_path() const { return concat("/proc/self/fd/", file_.get()); }

  fs::path path_;
  std::string draft_path_;
  Fd file_;
  bool named_ = false;
};

CachedFile build_on_disk(const fs::path& path, const Recipe& recipe, Reporter& reporter) {
  if (!make_private_directory(path.parent_path())) throw_unwritable();
  const Fd held = lock(path, recipe, reporter);
  if (auto built_meanwhile = load(path, recipe, reporter)) return std::move(*built_meanwhile);
  PendingImage draft(path, static_cast<bool>(held));
  CachedFile built = build_into(draft.file(), recipe);
  common::mark_in_use(draft.file().get());
  const std::uint64_t bytes = built.mapping.bytes().size();
  if (make_room(path, bytes, common::cache_budget())) {
    draft.publish();
  } else {
    if (recipe.must_fit) refuse(bytes, recipe);
    reporter.warn(no_room_for(bytes, recipe) + ", so every open reads that anew: raise STOKER_CACHE_SIZE");
  }
  return built;
}

CachedFile build_in_memory(const Recipe& recipe) {
  try {
    return build_into(Fd(::memfd_create("stoker-cache", MFD_CLOEXEC)), recipe);
  } catch (const Unwritable& error) {
    throw common::OutOfMemory(
        concat("no room for the cache of ", recipe.path, " on disk or in memory: ", error.what()));
  }
}

}  // namespace

CachedFile Cache::open_or_build(const Recipe& recipe) {
  const fs::path directory = common::cache_directory();
  const fs::path path = cache_path(recipe.kind, source_of(recipe));
  if (auto cached = load(path, recipe, reporter_)) return std::move(*cached);
  try {
    return build_on_disk(path, recipe, reporter_);
  } catch (const Unwritable& error) {
    if (!std::exchange(warned_, true)) {
      reporter_.warn(concat("cannot write to the cache directory ", directory.string(), " (", error.what(),
                            "), so every open reads ", recipe.path,
                            " anew: set STOKER_CACHE_DIR to a writable directory with room"));
    }
  }
  return build_in_memory(recipe);
}

}  // namespace stoker::daemon

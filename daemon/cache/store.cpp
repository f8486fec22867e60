#include "daemon/cache/store.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>
#include <system_error>
#include <utility>

#include "common/random.hpp"
#include "daemon/cache/directory.hpp"
#include "daemon/cache/hash.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::derive;
using proto::concat;

std::uint64_t file_key(const Store::Entry& entry) {
  return derive(derive(entry.key, entry.rows), entry.row_bytes);
}

/// The checksum covers the key and the row's number, so that an intact row at the wrong offset fails too.
std::uint64_t row_checksum(std::uint64_t key, std::int64_t number, const std::uint8_t* row,
                           std::int64_t bytes) {
  return derive(key, number) ^ hash({reinterpret_cast<const char*>(row), static_cast<std::size_t>(bytes)});
}

}  // namespace

std::uint64_t content_key(std::span<const std::uint8_t> file) {
  return hash({reinterpret_cast<const char*>(file.data()), file.size()});
}

// A store fills all the room that it gets, so its limit leaves a part of the shared budget for the sources'
// indexes.
Store::Store(Options options)
    : options_(std::move(options)),
      path_(std::filesystem::absolute(cache_path(options_.kind, options_.source))),
      limit_(options_.budget ? *options_.budget : common::cache_budget() / 8 * options_.budget_eighths) {}

std::optional<StoreFile> Store::open() const {
  return StoreFile::open(path_, {'S', options_.version, options_.source});
}

std::optional<std::string> Store::capacity_problem() const {
  const std::optional<StoreFile> file = open();
  struct stat info {};
  if (!file || ::fstat(file->fd(), &info) != 0) {
    const std::string why = std::generic_category().message(errno);
    return concat("cannot write to ", path_.parent_path().string(), " (", why, ")");
  }
  if (!file->writable()) return concat(path_.string(), " is read-only");
  const auto size = static_cast<std::uint64_t>(info.st_size);
  const std::uint64_t spare = spare_disk(file->fd());
  if (size >= limit_ || spare >= limit_ - size) return std::nullopt;
  return concat("the disk of ", path_.parent_path().string(), " has room for only ",
                proto::format_bytes(size + spare));
}

std::uint64_t Store::size() const {
  struct stat info {};
  return ::stat(path_.c_str(), &info) == 0 ? static_cast<std::uint64_t>(info.st_size) : 0;
}

void Store::remove_unless_in_use() {
  *this = Store(options_);
  for (const common::CacheFile& file : common::list_cache_files()) {
    if (file.path.filename() == path_.filename() && !file.in_use) common::remove_cache_file(file);
  }
}

bool Store::contains(const Entry& entry) { return find(file_key(entry)).has_value(); }

bool Store::is_open() {
  if (!std::exchange(opened_, true) && limit_ > 0) file_ = open();
  return file_.has_value();
}

std::optional<std::uint64_t> Store::find(std::uint64_t key) {
  if (last_found_.key != key || !last_found_.start)
    last_found_ = {key, is_open() ? file_->find(key) : std::nullopt};
  return last_found_.start;
}

void Store::read_ahead(const Entry& entry, std::int64_t first, std::int64_t count) {
  if (const std::optional<std::uint64_t> start = find(file_key(entry))) {
    ::posix_fadvise(file_->fd(), static_cast<off_t>(*start) + first * entry.stride(), count * entry.stride(),
                    POSIX_FADV_WILLNEED);
  }
}

bool Store::load(const Entry& entry, std::int64_t first, std::int64_t count, std::uint8_t* out) {
  const std::uint64_t key = file_key(entry);
  const std::optional<std::uint64_t> start = find(key);
  if (!start || !file_->read(*start + first * entry.stride(), out, count * entry.stride())) return false;
  for (std::int64_t row = first; row < first + count; ++row, out += entry.stride()) {
    const std::uint64_t expected = row_checksum(key, row, out, entry.row_bytes);
    if (std::memcmp(out + entry.row_bytes, &expected, kChecksumBytes) != 0) return false;
  }
  return true;
}

bool Store::save(const Entry& entry, std::int64_t first, std::int64_t count, std::uint8_t* rows) {
  const std::optional<std::uint64_t> start = reserve(entry);
  if (!start) return false;
  const std::uint64_t key = file_key(entry);
  for (std::int64_t row = 0; row < count; ++row) {
    const std::uint64_t checksum =
        row_checksum(key, first + row, rows + row * entry.stride(), entry.row_bytes);
    std::memcpy(rows + row * entry.stride() + entry.row_bytes, &checksum, kChecksumBytes);
  }
  failed_ = !file_->write(*start + first * entry.stride(), rows, count * entry.stride());
  return !failed_;
}

std::optional<std::uint64_t> Store::reserve(const Entry& entry) {
  if (failed_ || !is_open() || !file_->writable()) return std::nullopt;
  const std::uint64_t key = file_key(entry);
  if (last_reserved_.key == key && last_reserved_.start) return last_reserved_.start;
  const std::uint64_t bytes = entry.rows * entry.stride();
  if (bytes >= smallest_refused_ && !file_->find(key)) return std::nullopt;
  const std::optional<std::uint64_t> start = file_->reserve(key, bytes, [&](std::uint64_t size) {
    const bool fits = may_grow(size, bytes);
    if (!fits) smallest_refused_ = bytes;
    return fits;
  });
  last_reserved_ = {key, start};
  return start;
}

bool Store::may_grow(std::uint64_t bytes, std::uint64_t by) {
  if (bytes > limit_ || spare_disk(file_->fd()) < by) return false;
  if (options_.budget || bytes <= granted_) return true;
  // Room is requested in large steps, because each request lists the whole directory.
  const std::uint64_t wanted = std::min(limit_, bytes + limit_ / 256);
  if (!make_room(path_, wanted, limit_)) return false;
  granted_ = wanted;
  return true;
}

}  // namespace stoker::daemon

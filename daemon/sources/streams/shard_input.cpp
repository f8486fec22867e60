#include "daemon/sources/streams/shard_input.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "common/errors.hpp"
#include "daemon/sources/files/data_file.hpp"
#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// A damaged file loses the piece that was being inflated. So the pieces are small, and they always start at
/// the same offsets, so that every reader loses the same samples.
constexpr std::size_t kInflatedPiece = std::size_t{16} << 10U;

}  // namespace

void ShardInput::open(const std::string& path, bool (*is_compressed)(std::string_view start),
                      std::uint64_t offset) {
  shown_ = proto::without_secrets(path);
  inflate_ = {};
  file_.reset();
  stored_position_ = inflated_position_ = 0;
  proto::is_address(path) ? download_.open(locator_.locate(path), offset > 0) : open_file(path);
  pending_ = read_stored(piece_);
  if (pending_.empty()) throw proto::BadSpec(shown_ + " is empty, as a failed download leaves a file");
  skipped_start_ = pending_.substr(0, 4);
  if (is_compressed(pending_)) {
    inflate_ = make_inflater(std::exchange(pending_, {}), shown_, [this] { return read_stored(piece_); });
    inflated_.resize(kInflatedPiece);
    while (inflated_position_ < offset) {
      const std::uint64_t unwanted = offset - inflated_position_;
      pending_ = {};
      const std::size_t size = read(inflated_.data());
      if (size == 0) return;
      if (inflated_position_ == size) skipped_start_ = inflated_.substr(0, std::min<std::size_t>(size, 4));
      pending_ = std::string_view(inflated_).substr(0, size).substr(std::min<std::uint64_t>(unwanted, size));
    }
  } else if (offset <= pending_.size()) {
    pending_.remove_prefix(offset);
  } else {
    pending_ = {};
    stored_position_ = offset;
    if (!file_) download_.seek(offset);
  }
}

std::size_t ShardInput::read(char* out) {
  if (!pending_.empty()) return std::exchange(pending_, {}).copy(out, kLargestRead);
  if (!inflate_) return read_stored({out, kLargestRead}).size();
  try {
    const std::size_t size = inflate_({out, kInflatedPiece}).size();
    inflated_position_ += size;
    return size;
  } catch (const RemoteError&) {
    throw;
  } catch (const FileChanged&) {
    throw;
  } catch (const proto::BadSpec& error) {
    throw proto::BadSpec(
        proto::concat(shown_, ", inflated, at byte ", inflated_position_, ": ", error.what()));
  }
}

void ShardInput::open_file(const std::string& path) {
  file_ = common::open_file(path.c_str(), O_RDONLY | O_NONBLOCK);
  struct stat info {};
  if (!file_ || ::fstat(file_.get(), &info) != 0) common::throw_errno("cannot open " + path);
  if (!S_ISREG(info.st_mode)) {
    try {
      check_data_file(path, info);
    } catch (const proto::BadSpec& error) {
      throw std::runtime_error(error.what());
    }
  }
  stamp_ = Stamp::of(info);
  file_size_ = static_cast<std::uint64_t>(info.st_size);
  ::posix_fadvise(file_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
}

std::string_view ShardInput::read_stored(std::span<char> out) {
  const std::size_t size = file_ ? read_file(out) : download_.read(out);
  stored_position_ += size;
  on_bytes_();
  return {out.data(), size};
}

std::size_t ShardInput::read_file(std::span<char> out) {
  const ssize_t size = common::read_fully(file_.get(), stored_position_, out);
  struct stat info {};
  if (size < 0 || ::fstat(file_.get(), &info) != 0)
    common::throw_errno(proto::concat("cannot read byte ", stored_position_, " of ", shown_));
  // The check comes after the read, so that it covers a change made during it.
  if (Stamp::of(info) != stamp_ || static_cast<std::uint64_t>(info.st_size) != file_size_)
    throw FileChanged(shown_, "changed");
  return static_cast<std::size_t>(size);
}

}  // namespace stoker::daemon

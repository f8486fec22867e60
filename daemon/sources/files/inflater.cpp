#include "daemon/sources/files/inflater.hpp"

#include <archive.h>

#include <exception>
#include <memory>
#include <utility>

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Reads bzip2, xz and zstd. libarchive does not test gzip's checksum, so that is left to zlib.
class ArchiveReader {
 public:
  ArchiveReader(std::string_view compressed, std::string path, NextPiece more)
      : first_(compressed), more_(std::move(more)), path_(std::move(path)) {
    if (!archive_) throw std::bad_alloc();
    archive_read_support_filter_bzip2(archive_.get());
    archive_read_support_filter_xz(archive_.get());
    archive_read_support_filter_zstd(archive_.get());
    archive_read_support_format_raw(archive_.get());
    archive_entry* entry = nullptr;
    if (archive_read_open(archive_.get(), this, nullptr, next_piece, nullptr) != ARCHIVE_OK ||
        archive_read_next_header(archive_.get(), &entry) != ARCHIVE_OK ||
        archive_filter_count(archive_.get()) < 2) {
      fail();
    }
  }
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;

  std::string_view read(std::span<char> buffer) {
    const la_ssize_t count = archive_read_data(archive_.get(), buffer.data(), buffer.size());
    if (count < 0 || error_) fail();
    return {buffer.data(), static_cast<std::size_t>(count)};
  }

 private:
  static la_ssize_t next_piece(archive* /*archive*/, void* reader, const void** buffer) {
    ArchiveReader& self = *static_cast<ArchiveReader*>(reader);
    try {
      const std::string_view piece =
          self.first_.empty() && self.more_ ? self.more_() : std::exchange(self.first_, {});
      *buffer = piece.data();
      return std::ssize(piece);
    } catch (...) {
      self.error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  [[noreturn]] void fail() {
    if (error_) std::rethrow_exception(error_);
    const char* why = archive_error_string(archive_.get());
    const la_int64_t offset =
        archive_filter_count(archive_.get()) > 0 ? archive_filter_bytes(archive_.get(), -1) : 0;
    throw proto::BadSpec(proto::concat(path_, " is damaged or cut short near byte ", offset, " (",
                                       why != nullptr ? why : "no data", "): download it again"));
  }

  std::string_view first_;  ///< The first piece, until libarchive has taken it.
  NextPiece more_;
  std::string path_;
  std::exception_ptr error_;  ///< An exception from `more_`, which must not pass through libarchive.
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
};

template <class Reader>
Inflate inflater_with(std::string_view compressed, const std::string& path, NextPiece more) {
  return std::bind_front(&Reader::read, std::make_shared<Reader>(compressed, path, std::move(more)));
}

}  // namespace

Inflate make_inflater(std::string_view compressed, const std::string& path, NextPiece more) {
  const bool deflated = is_gzip(compressed) || is_zlib(compressed);
  return (deflated ? inflater_with<GzipReader> : inflater_with<ArchiveReader>)(compressed, path,
                                                                               std::move(more));
}

}  // namespace stoker::daemon

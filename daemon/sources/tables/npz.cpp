#include "daemon/sources/tables/npz.hpp"
#include "daemon/sources/scoped_locale.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "daemon/sources/names.hpp"
#include "daemon/sources/tables/payload.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

/// In the index, it follows a member's name.
struct Place {
  static constexpr std::uint64_t kInflated = 0;  ///< Its bytes follow.

  std::uint64_t offset;
  std::uint64_t size;
};

class ZipIndexer {
 public:
  ZipIndexer(std::string_view zip, const std::string& path, Reporter& reporter)
      : zip_(zip), path_(path), reporter_(reporter) {
    if (!archive_) throw std::bad_alloc();
    archive_read_support_format_zip_seekable(archive_.get());
    if (archive_read_open_memory2(archive_.get(), zip.data(), zip.size(), std::size_t{1} << 20U) !=
        ARCHIVE_OK) {
      throw BadSpec(concat(path, " is damaged or cut short: no zip directory ends at byte ", zip.size()));
    }
  }

  void write(PayloadWriter& index) {
    archive_entry* entry = nullptr;
    for (int status = 0; (status = archive_read_next_header(archive_.get(), &entry)) != ARCHIVE_EOF;) {
      if (status != ARCHIVE_OK || archive_entry_pathname(entry) == nullptr) fail(position());
      member_ = archive_entry_pathname(entry);
      if (member_.ends_with(".npy") && !is_hidden(member_.substr(member_.rfind('/') + 1))) {
        if (archive_entry_is_encrypted(entry) != 0) throw BadSpec(path_ + " is encrypted: unpack it first");
        write_member(archive_entry_size(entry), index);
      }
      member_.clear();
    }
  }

 private:
  void write_member(std::uint64_t size, PayloadWriter& index) {
    const std::uint64_t start = position();
    const bool stored = std::string_view(archive_format_name(archive_.get())).ends_with("(uncompressed)");
    if (stored && (start > zip_.size() || size > zip_.size() - start)) fail(start);
    index.put_text(member_.substr(0, member_.size() - 4));
    index.put(Place{stored ? start : Place::kInflated, size});
    if (!stored) index.align();
    std::uint64_t done = 0;
    while (true) {
      const void* block = nullptr;
      std::size_t count = 0;
      la_int64_t offset = 0;
      const int status = archive_read_data_block(archive_.get(), &block, &count, &offset);
      if (status == ARCHIVE_EOF) break;
      if (status != ARCHIVE_OK || count > size - done) fail(start);
      const std::string_view piece(static_cast<const char*>(block), count);
      if (stored && piece != zip_.substr(start + done, count)) fail(start);
      if (!stored) index.add(piece);
      done += count;
      reporter_.progress(concat("reading ", member_, " in ", path_, ": ", proto::format_bytes(done)));
    }
    if (done != size) fail(start);
  }

  std::uint64_t position() { return archive_filter_bytes(archive_.get(), 0); }

  [[noreturn]] void fail(std::uint64_t offset) {
    const char* why = archive_error_string(archive_.get());
    throw BadSpec(concat(path_, " is damaged ",
                         member_.empty() ? "near" : "in " + member_ + ", which starts at", " byte ", offset,
                         " (", why != nullptr ? why : "a wrong size", "): download it again"));
  }

  std::string_view zip_;
  const std::string& path_;
  Reporter& reporter_;
  std::string member_;
  ScopedLocale locale_{"C.UTF-8"};  ///< libarchive gives no name that the locale cannot spell.
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
};

}  // namespace

Npz open_npz(const Contents& zip, const std::string& path, Cache& cache, Reporter& reporter) {
  const auto write = [&](PayloadWriter& index) { ZipIndexer(zip.bytes, path, reporter).write(index); };
  CachedFile cached = open_parsed(path, zip, {"npz", 1, "", write, true}, cache);
  Npz npz{std::move(cached.mapping), {}};
  for (PayloadReader index(cached.payload); !index.done();) {
    const std::string_view name = index.get_text();
    const auto [offset, size] = index.get<Place>();
    const bool inflated = offset == Place::kInflated;
    if (inflated) index.align();
    npz.members.push_back({std::string(name), inflated ? index.take(size) : zip.bytes.substr(offset, size)});
  }
  return npz;
}

}  // namespace stoker::daemon

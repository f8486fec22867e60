#include "daemon/sources/arrays/npz.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>
#include <optional>

#include "daemon/codecs/npy.hpp"
#include "daemon/sources/files/payload.hpp"
#include "daemon/sources/files/scoped_locale.hpp"
#include "daemon/sources/tables/text.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

/// Where a member's bytes are. In the index, it follows the member's name.
struct MemberLocation {
  static constexpr std::uint64_t kInflated = 0;  ///< This offset means that the bytes follow in the index.
  static constexpr std::uint64_t kNoArray = 1;

  std::uint64_t offset;
  std::uint64_t size;
};

/// Returns whether the member is metadata that macOS adds. Other hidden names may be arrays, since
/// numpy.savez accepts any name.
bool is_macos_metadata(std::string_view member) {
  const std::string_view name = member.substr(member.rfind('/') + 1);
  return name.starts_with("._") || name == ".DS_Store" || member.starts_with("__MACOSX/");
}

std::string without_npy_suffix(const std::string& name) {
  return name.substr(0, name.size() - (name.ends_with(".npy") ? 4 : 0));
}

/// `stored` has the members under their names in the archive. If several share a name, NumPy takes the last
/// one that lacks ".npy", or else the last one.
void add_members(Npz& npz, const std::vector<Npz::Member>& stored, const std::string& path,
                 Reporter& reporter) {
  std::vector<bool> lacks_suffix(stored.size());
  bool warned = false;
  for (const auto& [stored_name, bytes] : stored) {
    const std::string name = without_npy_suffix(stored_name);
    const auto [known, is_new] = npz.positions.try_emplace(name, npz.members.size());
    const std::size_t position = known->second;
    if (is_new) npz.members.push_back({name, bytes});
    if (name == stored_name) lacks_suffix[position] = true;
    if (name == stored_name || !lacks_suffix[position]) npz.members[position].bytes = bytes;
    if (is_new || std::exchange(warned, true)) continue;
    reporter.warn(concat(path, " has more than one array named ", excerpt(name),
                         ", and only the one that NumPy takes is read: give each a name of its own"));
  }
}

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
      if (!member_.ends_with('/') && !is_macos_metadata(member_)) write_member(entry, index);
      member_.clear();
    }
  }

 private:
  void write_member(archive_entry* entry, PayloadWriter& index) {
    const auto size = static_cast<std::uint64_t>(archive_entry_size(entry));
    const std::uint64_t start = position();
    const bool stored = std::string_view(archive_format_name(archive_.get())).ends_with("(uncompressed)");
    const bool named_as_array = member_.ends_with(".npy");
    const bool encrypted = archive_entry_is_encrypted(entry) != 0;
    if (encrypted && named_as_array) throw BadSpec(path_ + " is encrypted: unpack it first");
    index.put_text(member_);
    std::string head;
    std::optional<std::string_view> piece;
    while (!encrypted && head.size() < kNpyMagic.size() && (piece = next_piece()) && !piece->empty())
      head += *piece;
    // A member named ".npy" is kept even if it is not an array, so that reading it says what is wrong.
    if (!named_as_array && !head.starts_with(kNpyMagic))
      return index.put(MemberLocation{MemberLocation::kNoArray, 0});
    if (!piece || (stored && (start > zip_.size() || size > zip_.size() - start))) fail(start);
    index.put(MemberLocation{stored ? start : MemberLocation::kInflated, size});
    if (!stored) index.align();
    std::uint64_t done = 0;
    for (piece = head; piece && !piece->empty(); piece = next_piece()) {
      if (piece->size() > size - done || (stored && *piece != zip_.substr(start + done, piece->size())))
        fail(start);
      if (!stored) index.add(*piece);
      done += piece->size();
      reporter_.progress(concat("reading ", member_, " in ", path_, ": ", proto::format_bytes(done)));
    }
    if (!piece || done != size) fail(start);
  }

  /// Returns the next bytes of the member, which stay valid until the next call. They are empty at its end.
  /// Returns nothing if they cannot be read.
  std::optional<std::string_view> next_piece() {
    const void* block = nullptr;
    for (std::size_t count = 0;;) {
      la_int64_t offset = 0;
      const int status = archive_read_data_block(archive_.get(), &block, &count, &offset);
      if (status == ARCHIVE_EOF) return std::string_view();
      if (status != ARCHIVE_OK) return std::nullopt;
      if (count > 0) return std::string_view(static_cast<const char*>(block), count);
    }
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
  ScopedLocale locale_{"C.UTF-8"};  ///< libarchive drops a name that the locale cannot encode.
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
};

}  // namespace

const Npz::Member* Npz::find(const std::string& name) const {
  const auto found = positions.find(positions.contains(name) ? name : without_npy_suffix(name));
  return found == positions.end() ? nullptr : &members[found->second];
}

Npz open_npz(const Contents& zip, const std::string& path, Cache& cache, Reporter& reporter) {
  const auto write = [&](PayloadWriter& index) { ZipIndexer(zip.bytes, path, reporter).write(index); };
  CachedFile cached = open_parsed(path, zip, {"npz", 2, "", write, true}, cache);
  Npz npz{std::move(cached.mapping), {}};
  std::vector<Npz::Member> stored;
  for (PayloadReader index(cached.payload); !index.done();) {
    const std::string name(index.get_text());
    const auto [offset, size] = index.get<MemberLocation>();
    if (offset == MemberLocation::kNoArray) {
      npz.others.push_back(name);
      continue;
    }
    const bool inflated = offset == MemberLocation::kInflated;
    if (inflated) index.align();
    stored.push_back({name, inflated ? index.take(size) : zip.bytes.substr(offset, size)});
  }
  add_members(npz, stored, path, reporter);
  return npz;
}

}  // namespace stoker::daemon

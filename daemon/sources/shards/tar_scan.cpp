#include "daemon/sources/shards/tar_scan.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <exception>
#include <unordered_map>

#include "daemon/cache/bytes.hpp"
#include "daemon/cache/hash.hpp"
#include "daemon/sources/files/scoped_locale.hpp"
#include "daemon/sources/shards/shard_scan.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/file_names.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

constexpr std::uint64_t kBlockSize = 512;
/// The most zeros that may end an archive: the end marker, and the padding of the largest blocking factor in
/// use.
constexpr std::uint64_t kMaxTrailingZeros = 2 * kBlockSize + (std::uint64_t{1} << 20U);

/// Lists a tar archive's files and links, and skips their data. Throws BadSpec at any damage.
class TarLister {
 public:
  struct Item {
    std::string_view name;  ///< The name stays valid until the next call.
    std::uint64_t header_offset;
    std::uint64_t offset;
    std::uint64_t size;
    bool link;
  };

  explicit TarLister(ShardScan& scan) : scan_(scan), start_(scan.first_offset()) {
    if (!archive_) throw std::bad_alloc();
    if (start_ == 0) {
      archive_read_support_format_tar(archive_.get());
    } else {
      // To detect the format, libarchive checks the first header more strictly than the later ones. A resumed
      // scan names the format instead, so that it accepts the same headers as an unbroken scan.
      archive_read_set_format(archive_.get(), ARCHIVE_FORMAT_TAR);
    }
    if (archive_read_open2(archive_.get(), this, nullptr, read, skip, nullptr) != ARCHIVE_OK) fail();
  }
  TarLister(const TarLister&) = delete;
  TarLister& operator=(const TarLister&) = delete;

  /// Returns a member as soon as its header has been read. The next call checks that its data is all there.
  std::optional<Item> next() {
    while (true) {
      if (std::exchange(in_member_, true)) {
        if (archive_read_data_skip(archive_.get()) != ARCHIVE_OK) fail();
        if (position() < data_end_) refuse_sparse();
        end_ = position();
      }
      archive_entry* entry = nullptr;
      const int status = archive_read_next_header(archive_.get(), &entry);
      if (status == ARCHIVE_EOF && !error_) break;
      // EILSEQ warns of a name that the locale cannot encode. libarchive keeps such a name's bytes as they
      // are.
      if (status != ARCHIVE_OK && (status != ARCHIVE_WARN || archive_errno(archive_.get()) != EILSEQ)) fail();
      const char* name = archive_entry_pathname(entry);
      const bool link = archive_entry_hardlink(entry) != nullptr || archive_entry_filetype(entry) == AE_IFLNK;
      name_ = name != nullptr ? name : "";
      const Item item{name_, end_, position(), static_cast<std::uint64_t>(archive_entry_size(entry)), link};
      const bool has_data = !link && archive_entry_filetype(entry) == AE_IFREG;
      if (has_data && archive_entry_sparse_count(entry) > 0) refuse_sparse();
      data_end_ = has_data ? item.offset + item.size : 0;
      if (link || has_data) return item;
    }
    check_end();
    return std::nullopt;
  }

 private:
  static la_ssize_t read(archive* /*archive*/, void* lister, const void** buffer) {
    TarLister& self = *static_cast<TarLister*>(lister);
    if (self.error_) return ARCHIVE_FATAL;
    try {
      const std::size_t size =
          self.scan_.view(self.given_, kTarReadSize).copy(self.block_.data(), kTarReadSize);
      self.given_ += size;
      self.ran_out_ = size == 0;
      *buffer = self.block_.data();
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      self.error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t skip(archive* /*archive*/, void* lister, la_int64_t wanted) {
    TarLister& self = *static_cast<TarLister*>(lister);
    try {
      const std::uint64_t from = std::exchange(self.given_, self.scan_.reach(self.given_ + wanted));
      return static_cast<la_int64_t>(self.given_ - from);
    } catch (...) {
      self.error_ = std::current_exception();
      return 0;
    }
  }

  std::uint64_t position() {
    return start_ + static_cast<std::uint64_t>(archive_filter_bytes(archive_.get(), 0));
  }

  [[noreturn]] void refuse_sparse() const {
    throw BadSpec(concat(scan_.location(end_), ": ", name_,
                         " is a sparse file, which is not supported: pack it without --sparse"));
  }

  /// Checks that the archive really ends here. libarchive takes both the end of the file and any block of
  /// zeros for its end.
  void check_end() {
    const std::uint64_t left = scan_.reach(end_ + kMaxTrailingZeros + 1) - end_;
    if (left < kBlockSize) damaged("the file ends without tar's end marker, so it is probably cut short");
    if (scan_.view(end_, kMaxTrailingZeros).find_first_not_of('\0') != std::string_view::npos)
      damaged("there is more after an end marker, so a header is wiped out or archives are joined");
    if (left > kMaxTrailingZeros)
      damaged("a long run of zeros starts, as in a download that is not complete");
  }

  [[noreturn]] void fail() {
    if (error_) std::rethrow_exception(error_);
    constexpr std::size_t kMagicOffset = 257;
    if (end_ == 0 && scan_.view(kMagicOffset, 5) != "ustar") {
      scan_.refuse_if_mistaken("a tar archive");
      throw BadSpec(scan_.location(0) + " has no tar header that can be read: is it a tar archive?");
    }
    if (ran_out_) damaged(concat("the file is cut short, ", given_ - end_, " bytes into a member"));
    const char* why = archive_error_string(archive_.get());
    damaged(concat("a member's header is damaged (", why != nullptr ? why : "no reason given", ")"));
  }

  [[noreturn]] void damaged(std::string_view why) {
    throw BadSpec(concat(scan_.location(end_), ": ", why, ". Copy it again, or leave it out"));
  }

  ShardScan& scan_;
  ScopedLocale locale_{"C"};  ///< In this locale, libarchive does not convert names.
  std::uint64_t start_;
  std::uint64_t given_ = start_;            ///< How far libarchive has read.
  std::uint64_t end_ = start_;              ///< The end of the last complete member.
  std::array<char, kTarReadSize> block_{};  ///< A copy of what libarchive is reading, which outlasts a view.
  bool in_member_ = false;  ///< Whether a header has been read. The next two members then describe it.
  std::string name_;
  std::uint64_t data_end_ = 0;
  bool ran_out_ = false;
  std::exception_ptr error_;  ///< An exception from a callback, which must not pass through libarchive.
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
};

/// Returns whether `test` is true for any component of the path.
bool any_name_in(std::string_view path, bool (*test)(std::string_view)) {
  for (std::size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    const std::string_view name = path.substr(start, end - start);
    if (name != "." && name != ".." && test(name)) return true;
  }
  return false;
}

/// Returns whether the path is metadata that macOS adds, or lies under a top-level `__NAME__`, which
/// WebDataset ignores.
bool is_metadata(std::string_view path) {
  const std::string_view top = path.substr(0, path.find('/'));
  if (top.size() >= 4 && top.starts_with("__") && top.ends_with("__")) return true;
  return any_name_in(path, [](std::string_view name) {
    return name.starts_with("._") || name == ".DS_Store" || name == "__MACOSX";
  });
}

/// Groups members into samples. Adjacent members with the same key form a run. A run joins the latest sample
/// with its key, unless that already has one of its extensions. A run is never split, so adjacent members
/// stay in one sample.
///
/// A stream cannot wait for the shard's end, so there each run is a sample.
class SampleGrouper {
 public:
  explicit SampleGrouper(ShardScan& scan) : scan_(scan) {}

  void add(std::string_view key, std::uint64_t header_offset, const TarMember& member) {
    if (key != run_key_ || run_.has(member.part)) {
      end_run();
      run_key_ = key;
    }
    if (run_.members.empty()) run_.start = header_offset;
    run_.members.push_back(member);
  }

  void finish() {
    end_run();
    for (const Group& sample : samples_) report(sample);
  }

 private:
  struct Group {
    [[nodiscard]] bool has(std::uint32_t part) const {
      return std::ranges::find(members, part, &TarMember::part) != members.end();
    }

    std::string_view key;  ///< The key points into `latest_`.
    std::uint64_t start = 0;
    std::vector<TarMember> members;
    bool scattered = false;
  };

  struct RecentSample {
    std::uint64_t key_hash = 0;
    std::uint64_t parts = 0;  ///< It has a bit for each of the sample's parts.
  };

  void report(const Group& sample) {
    for (const TarMember& member : sample.members)
      scan_.count(member.part, {.kinds = sample.scattered ? kScatteredKind : 0});
    note_.assign(bytes_of_all<TarMember>(sample.members)).append(sample.key);
    scan_.add(sample.start, static_cast<std::uint32_t>(sample.members.size()), note_);
  }

  void end_run() {
    if (run_.members.empty()) return;
    if (scan_.is_streaming()) {
      run_.key = run_key_;
      refuse_if_scattered();
      report(run_);
    } else {
      join_run();
    }
    run_.members.clear();
  }

  /// Throws if an index would have joined the run to a recent sample. That is no damage, and must not be
  /// skipped.
  void refuse_if_scattered() {
    constexpr std::size_t kRecentSamples = 8192;
    RecentSample now{hash(run_key_), 0};
    for (const TarMember& member : run_.members) now.parts |= std::uint64_t{1} << (member.part % 64);
    recent_.resize(kRecentSamples);
    const RecentSample earlier = std::exchange(recent_[now.key_hash % kRecentSamples], now);
    if (earlier.key_hash != now.key_hash || (earlier.parts & now.parts) != 0) return;
    throw std::runtime_error(
        concat(scan_.location(run_.start), ": the members of \"", run_key_,
               "\" are not neighbours, as a stream needs them to be. Pack the shard with tar "
               "--sort=name, or read it without stream"));
  }

  void join_run() {
    const auto [latest, is_new] = latest_.try_emplace(run_key_, samples_.size());
    Group* earlier = is_new ? nullptr : &samples_[latest->second];
    if (earlier != nullptr && std::ranges::none_of(run_.members, [&](const TarMember& member) {
          return earlier->has(member.part);
        })) {
      earlier->members.insert(earlier->members.end(), run_.members.begin(), run_.members.end());
      earlier->scattered = true;
    } else {
      latest->second = samples_.size();
      run_.key = latest->first;
      samples_.push_back(run_);
    }
  }

  ShardScan& scan_;
  std::string note_;
  std::vector<RecentSample> recent_;  ///< Some of a stream's earlier samples, by the hash of their keys.
  std::string run_key_;
  Group run_;
  std::vector<Group> samples_;
  std::unordered_map<std::string, std::size_t> latest_;  ///< Maps each key to its latest sample.
};

}  // namespace

void scan_tar(ShardScan& scan) {
  SampleGrouper grouper(scan);
  TarLister lister(scan);
  while (const std::optional<TarLister::Item> item = lister.next()) {
    const std::string_view name = item->name;
    if (is_metadata(name)) continue;
    const std::size_t dot = name.find('.', name.rfind('/') + 1);
    if (any_name_in(name, proto::is_hidden)) {
      scan.leave_out(item->header_offset, concat(name, " is hidden"));
    } else if (dot == std::string_view::npos || dot + 1 == name.size()) {
      scan.leave_out(item->header_offset, concat(name, " has no extension"));
    } else {
      const auto size =
          item->size > kLargestValue ? TarMember::kTooLarge : static_cast<std::uint32_t>(item->size);
      const TarMember member{item->offset, item->link ? TarMember::kLink : size,
                             scan.part_number(proto::lowered(name.substr(dot + 1)))};
      grouper.add(name.substr(0, dot), item->header_offset, member);
      scan.pass_member(member);
    }
  }
  grouper.finish();
}

}  // namespace stoker::daemon

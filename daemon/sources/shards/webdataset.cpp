#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cerrno>
#include <exception>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/file_list.hpp"
#include "daemon/sources/formats.hpp"
#include "daemon/sources/names.hpp"
#include "daemon/sources/scoped_locale.hpp"
#include "daemon/sources/shards/shard_scan.hpp"
#include "daemon/sources/shards/shard_source.hpp"
#include "proto/ascii.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::BadSpec;
using proto::concat;
using proto::FieldKind;
using proto::FieldType;

constexpr std::uint64_t kBlockSize = 512;
/// Enough for the headers of a small member and of the next.
constexpr std::size_t kTarReadSize = 4096;
/// The end marker, and the padding of the largest blocking factor in use.
constexpr std::uint64_t kMostZeros = 2 * kBlockSize + (std::uint64_t{1} << 20U);
constexpr std::string_view kKeyField = "__key__";

/// Lists a tar archive's files and links, and passes over their data. Throws BadSpec at any damage.
class TarLister {
 public:
  struct Item {
    std::string_view name;  ///< Lasts until the next call.
    std::uint64_t header_offset;
    std::uint64_t offset;
    std::uint64_t size;
    bool link;
  };

  explicit TarLister(ShardScan& scan) : scan_(scan) {
    if (!archive_) throw std::bad_alloc();
    archive_read_support_format_tar(archive_.get());
    if (archive_read_open2(archive_.get(), this, nullptr, read, skip, nullptr) != ARCHIVE_OK) fail();
  }
  TarLister(const TarLister&) = delete;
  TarLister& operator=(const TarLister&) = delete;

  std::optional<Item> next() {
    while (true) {
      archive_entry* entry = nullptr;
      const int status = archive_read_next_header(archive_.get(), &entry);
      if (status == ARCHIVE_EOF && !error_) break;
      // That warning is of a name which the locale cannot spell, and which is then kept as it is.
      if (status != ARCHIVE_OK && (status != ARCHIVE_WARN || archive_errno(archive_.get()) != EILSEQ)) fail();
      const char* name = archive_entry_pathname(entry);
      const bool link = archive_entry_hardlink(entry) != nullptr || archive_entry_filetype(entry) == AE_IFLNK;
      const Item item{name != nullptr ? name : "", end_, position(),
                      static_cast<std::uint64_t>(archive_entry_size(entry)), link};
      const bool sparse = archive_entry_sparse_count(entry) > 0;
      if (archive_read_data_skip(archive_.get()) != ARCHIVE_OK) fail();
      end_ = position();
      if (link) return item;
      if (archive_entry_filetype(entry) != AE_IFREG) continue;
      if (sparse || item.size > end_ - item.offset) {
        throw BadSpec(concat(scan_.place(item.header_offset), ": ", item.name,
                             " is a sparse file, which is not supported: pack it without --sparse"));
      }
      return item;
    }
    check_end();
    return std::nullopt;
  }

 private:
  static la_ssize_t read(archive* /*archive*/, void* lister, const void** buffer) {
    TarLister& self = *static_cast<TarLister*>(lister);
    try {
      const std::string_view bytes = self.scan_.view(self.given_, kTarReadSize);
      self.given_ += bytes.size();
      self.ran_out_ = bytes.empty();
      *buffer = bytes.data();
      return std::ssize(bytes);
    } catch (...) {
      self.error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  static la_int64_t skip(archive* /*archive*/, void* lister, la_int64_t wanted) {
    TarLister& self = *static_cast<TarLister*>(lister);
    const std::uint64_t count = std::min<std::uint64_t>(wanted, self.scan_.size() - self.given_);
    self.given_ += count;
    return static_cast<la_int64_t>(count);
  }

  std::uint64_t position() { return static_cast<std::uint64_t>(archive_filter_bytes(archive_.get(), 0)); }

  /// libarchive takes the end of the file for the end of the archive, and so it does any block of zeros.
  void check_end() {
    const std::uint64_t left = scan_.size() - end_;
    if (left < kBlockSize) damaged("the file ends without tar's end marker, so it is probably cut short");
    if (scan_.view(end_, kMostZeros).find_first_not_of('\0') != std::string_view::npos)
      damaged("there is more after an end marker, so a header is wiped out or archives are joined");
    if (left > kMostZeros) damaged("a long run of zeros starts, as in a download that is not complete");
  }

  [[noreturn]] void fail() {
    if (error_) std::rethrow_exception(error_);
    constexpr std::size_t kMagicOffset = 257;
    if (end_ == 0 && scan_.view(kMagicOffset, 5) != "ustar") {
      scan_.refuse_if_mistaken("a tar archive");
      throw BadSpec(scan_.place(0) + " has no tar header that can be read: is it a tar archive?");
    }
    if (ran_out_) damaged(concat("the file is cut short, ", scan_.size() - end_, " bytes into a member"));
    const char* why = archive_error_string(archive_.get());
    damaged(concat("a member's header is damaged (", why != nullptr ? why : "no reason given", ")"));
  }

  [[noreturn]] void damaged(std::string_view why) {
    throw BadSpec(concat(scan_.place(end_), ": ", why, ". Copy it again, or leave it out"));
  }

  ShardScan& scan_;
  ScopedLocale locale_{"C"};  ///< Under this one, names stay as they are.
  std::uint64_t given_ = 0;   ///< How far libarchive has read.
  std::uint64_t end_ = 0;     ///< Of the last whole member.
  bool ran_out_ = false;
  std::exception_ptr error_;  ///< It must not pass through libarchive.
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
};

/// A sample's note is its members, and then its key. Its entry's size is the number of members.
struct Member {
  static constexpr std::uint32_t kLink = UINT32_MAX;
  static constexpr std::uint32_t kTooLarge = UINT32_MAX - 1;

  std::uint64_t offset;
  std::uint32_t size;  ///< Or one of the above.
  std::uint32_t part;
};

/// Whether it is litter, or what WebDataset sets aside for metadata: `__NAME__` at the top.
bool is_ignored(std::string_view path) {
  const std::string_view top = path.substr(0, path.find('/'));
  if (top.size() >= 4 && top.starts_with("__") && top.ends_with("__")) return true;
  for (std::size_t start = 0, end = 0; start < path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    const std::string_view name = path.substr(start, end - start);
    if (name != "." && name != ".." && is_hidden(name)) return true;
  }
  return false;
}

void scan_tar(ShardScan& scan) {
  std::string key;
  std::string members;
  std::uint64_t start = 0;
  const auto end_sample = [&] {
    const auto count = static_cast<std::uint32_t>(members.size() / sizeof(Member));
    if (count > 0) scan.add(start, count, members.append(key));
    members.clear();
  };
  TarLister lister(scan);
  while (const std::optional<TarLister::Item> item = lister.next()) {
    const std::string_view name = item->name;
    const std::size_t dot = name.find('.', name.rfind('/') + 1);
    if (dot == std::string_view::npos || dot + 1 == name.size() || is_ignored(name)) continue;
    if (name.substr(0, dot) != key) {
      end_sample();
      key = name.substr(0, dot);
      start = item->header_offset;
    }
    const std::optional<std::uint32_t> part = scan.count(proto::lowered(name.substr(dot + 1)));
    if (!part) throw BadSpec(concat(scan.place(item->header_offset), ": one sample has ", name, " twice"));
    const auto size = item->size > kLargestValue ? Member::kTooLarge : static_cast<std::uint32_t>(item->size);
    members += bytes_of(Member{item->offset, item->link ? Member::kLink : size, *part});
  }
  end_sample();
}

constexpr ShardFormat kWebdataset{
    .kind = "webdataset", .version = 1, .read_size = kTarReadSize, .is_raw = nullptr, .scan = scan_tar};

/// As the WebDataset library decodes it, which goes by what follows the last dot.
FieldType type_of(std::string_view extension) {
  constexpr std::array<std::string_view, 5> kIntegers{"cls", "cls2", "index", "inx", "id"};
  extension.remove_prefix(extension.rfind('.') + 1);
  if (std::find(kIntegers.begin(), kIntegers.end(), extension) != kIntegers.end())
    return {FieldKind::tensor, proto::DType::int64, {}};
  const bool text = extension == "txt" || extension == "text" || extension == "transcript";
  return text ? FieldType::of_text() : FieldType::of_bytes();
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  text = proto::trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return proto::whole_number<std::int64_t>(text);
}

std::string_view key_of(const ShardIndex::Sample& sample) {
  return sample.note.substr(std::min(sample.size * sizeof(Member), sample.note.size()));
}

class WebDataset final : public ShardSource {
 public:
  WebDataset(const std::vector<std::string>& paths, const std::vector<Selection>& selections,
             Reporter& reporter)
      : ShardSource(kWebdataset, paths, reporter) {
    for (const Selection& selection : selections) add_field(selection, parts_named(selection), reporter);
    if (!selections.empty()) return;
    for (const Selection& selection : select_all())
      add_field(selection, {find_part(selection.from).value()}, reporter);
  }

  std::string_view name(std::uint64_t id) override {
    if (ShardSource::name(id).empty()) return {};
    return name_.append(", ").append(key_of(index_[id]));
  }

  void read_ahead(std::uint64_t id) override {
    const ShardIndex::Sample sample = index_[id];
    for (const Column& column : columns_) {
      const std::optional<Member> member = find_member(sample, column);
      if (member && member->size <= kLargestValue)
        shards_.read_ahead(sample.shard, member->offset, member->size);
    }
  }

  void read(std::uint64_t id, std::span<common::TensorView> fields) override {
    STOKER_CHECK(fields.size() == columns_.size());
    const ShardIndex::Sample sample = index_[id];
    std::size_t total = 0;
    for (Column& column : columns_) {
      if (!column.parts.empty()) column.member = readable_member(sample, column);
      total += column.member.size;
    }
    std::span<char> free = room(total);
    for (std::size_t field = 0; field < fields.size(); ++field) {
      Column& column = columns_[field];
      shards_.read(sample.shard, column.member.offset, free.first(column.member.size));
      const std::string_view bytes(free.data(), column.member.size);
      fields[field] = decode(column.parts.empty() ? key_of(sample) : bytes, info_.fields[field].type, column);
      free = free.subspan(bytes.size());
    }
  }

 private:
  struct Column {
    std::string from;
    std::vector<std::uint32_t> parts;  ///< The first that a sample has counts. The key's column has none.
    Member member{};                   ///< Of the sample in hand, as is the next.
    std::int64_t integer = 0;
  };

  [[nodiscard]] std::vector<std::uint32_t> parts_named(const Selection& selection) const {
    std::vector<std::uint32_t> parts;
    if (selection.from == kKeyField) return parts;
    const std::string choices = proto::lowered(selection.from);
    for (std::size_t start = 0, end = 0; start < choices.size(); start = end + 1) {
      end = std::min(choices.find(';', start), choices.size());
      if (const auto part = find_part(std::string_view(choices).substr(start, end - start)))
        parts.push_back(*part);
    }
    if (parts.empty()) refuse_absent(selection);
    return parts;
  }

  void add_field(const Selection& selection, std::vector<std::uint32_t> parts, Reporter& reporter) {
    const FieldType type = parts.empty() ? FieldType::of_text() : type_of(index_.parts()[parts[0]].name);
    for (const std::uint32_t part : parts) {
      if (type_of(index_.parts()[part].name) == type) continue;
      throw BadSpec(
          concat("fields: \"", selection.from,
                 "\" mixes extensions of different types (integer, text, bytes): give each a field"));
    }
    if (parts.size() == 1) warn_if_lacked(index_.parts()[parts[0]], reporter);
    info_.fields.push_back({selection.field, type});
    columns_.push_back({selection.from, std::move(parts)});
  }

  static std::optional<Member> find_member(const ShardIndex::Sample& sample, const Column& column) {
    for (const std::uint32_t part : column.parts) {
      for (std::size_t at = 0; at < sample.size; ++at) {
        const auto member = value_at<Member>(sample.note, at * sizeof(Member));
        if (member.part == part) return member;
      }
    }
    return std::nullopt;
  }

  static Member readable_member(const ShardIndex::Sample& sample, const Column& column) {
    const std::optional<Member> member = find_member(sample, column);
    if (!member) {
      throw BadSample(
          concat("it has no \"", column.from, "\". Choose with fields what to read, as in {\"image\": ",
                 "\"jpg;png\"}; or, if a sample's files lie apart, pack them with tar --sort=name"));
    }
    if (member->size == Member::kLink) {
      throw BadSample(
          concat("its \"", column.from, "\" is a link: pack it with tar --dereference --hard-dereference"));
    }
    if (member->size > kLargestValue) {
      throw BadSample(concat("its \"", column.from, "\" is larger than the limit of ",
                             proto::format_bytes(kLargestValue)));
    }
    return *member;
  }

  static common::TensorView decode(std::string_view bytes, const FieldType& type, Column& column) {
    if (type.kind == FieldKind::text && !is_utf8(bytes))
      throw BadSample(concat("its \"", column.from, "\" is not UTF-8"));
    if (type.kind != FieldKind::tensor) return view_of_bytes(bytes);
    const std::optional<std::int64_t> integer = integer_in(bytes);
    if (!integer) {
      throw BadSample(concat("its \"", column.from, "\" is not a whole number of 64 bits: \"",
                             proto::printable(bytes.substr(0, 40)), "\""));
    }
    column.integer = *integer;
    return {proto::DType::int64, {}, reinterpret_cast<const std::byte*>(&column.integer)};
  }

  std::vector<Column> columns_;
};

}  // namespace

std::unique_ptr<Source> open_webdataset(const proto::Arguments& arguments, Reporter& reporter) {
  arguments.allow({"paths", "fields"});
  const std::vector<Selection> selections = parse_selections(arguments);
  return std::make_unique<WebDataset>(list_shards(arguments, "paths", reporter), selections, reporter);
}

}  // namespace stoker::daemon

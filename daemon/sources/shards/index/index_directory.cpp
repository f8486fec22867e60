#include "daemon/sources/shards/index/index_directory.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/rows.hpp"
#include "daemon/sources/shards/part_list.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t kChecksumBytes = sizeof(std::uint64_t);
constexpr std::string_view kReplaceIndex = ": copy it again, or run stoker index again";

/// Throws BadIndex unless the condition holds for the piece at that offset.
void require_valid(bool condition, std::uint64_t offset) {
  if (!condition) throw BadIndex(concat("is damaged at or after byte ", offset, kReplaceIndex));
}

/// Takes values off the front of a summary or the directory.
class PieceReader {
 public:
  PieceReader(const ShardRange& range, std::string_view bytes) : offset_(range.offset) {
    IndexDirectory::check_piece(range, bytes);
    rest_ = bytes.substr(kChecksumBytes);
  }

  void require(bool condition) const { require_valid(condition, offset_); }
  [[nodiscard]] bool done() const { return rest_.empty(); }

  template <class Value = std::uint64_t>
  Value get() {
    return value_at<Value>(take(sizeof(Value)));
  }
  std::string get_text() { return std::string(take(get())); }
  LeftOut get_left_out() { return {get(), get(), get_text()}; }

 private:
  std::string_view take(std::uint64_t size) {
    require(size <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::uint64_t offset_;
  std::string_view rest_;
};

/// Returns whether the section's blocks and summary fill it, and it starts at `start` and ends by `limit`.
bool is_well_formed(const IndexSection& section, std::uint64_t start, std::uint64_t limit) {
  if (section.start != start || section.summary_start < start || section.end < section.summary_start ||
      section.end > limit || section.size == 0 || std::max(section.size, section.inflated_size) > INT64_MAX) {
    return false;
  }
  const std::uint64_t bytes = section.summary_start - start;
  if (section.samples == 0) return bytes == 0;
  if (section.samples > bytes / sizeof(BlockEntry) || section.block_size == 0) return false;
  return section.block_size <= kLargestIndexPiece &&
         (bytes - 1) / section.block_size == (section.samples - 1) / kSamplesPerBlock;
}

}  // namespace

IndexDirectory::IndexDirectory(const ShardFormat& format, std::uint64_t size, const ReadRange& read)
    : format_(&format) {
  const std::string_view start = read({0, std::min<std::uint64_t>(size, sizeof(IndexHeader))});
  if (!bytes_of(kIndexMagic).starts_with(start.substr(0, kIndexMagic.size())))
    throw BadIndex("is not a file that stoker index has made");
  const std::uint64_t version = start.size() < sizeof(IndexHeader) ? 0 : value_at<IndexHeader>(start).version;
  if (version > kIndexVersion) {
    throw BadIndex(concat("has version ", version, " of the format, and this Stoker reads only version ",
                          kIndexVersion, ": upgrade Stoker, or run stoker index again"));
  }
  const bool has_room = size >= sizeof(IndexHeader) + sizeof(IndexFooter);
  const std::uint64_t end = size - sizeof(IndexFooter);
  const auto footer = has_room ? value_at<IndexFooter>(read({end, sizeof(IndexFooter)})) : IndexFooter{0, {}};
  if (footer.magic != kIndexMagic)
    throw BadIndex(concat("is cut short, or its end is damaged", kReplaceIndex));
  require_valid(version == kIndexVersion, 0);
  const ShardRange range{footer.directory_start, end - footer.directory_start};
  require_valid(range.offset < end && range.size <= kLargestIndexPiece, end);
  parse(range, read(range));
}

IndexDirectory::IndexDirectory(const ShardFormat& format, std::string_view index)
    : IndexDirectory(format, index.size(),
                     [&](const ShardRange& range) { return index.substr(range.offset, range.size); }) {}

void IndexDirectory::parse(const ShardRange& range, std::string_view bytes) {
  PieceReader reader(range, bytes);
  if (const std::string kind = reader.get_text(); kind != format_->kind) {
    throw BadIndex(concat("was made for the source ", proto::printable(kind.substr(0, 40)), ", and not for ",
                          format_->kind));
  }
  totals_ = reader.get<IndexTotals>();
  if (totals_.scan_version != format_->version) {
    throw BadIndex(
        "was made by a version of Stoker that finds other samples in a shard: run stoker index again");
  }
  left_out_ = reader.get_left_out();
  std::set<std::string> names;
  for (std::uint64_t left = reader.get(); left > 0; --left) {
    const SamplePart& part =
        parts_.emplace_back(SamplePart{reader.get_text(), reader.get<SamplePart::Tally>()});
    reader.require(parts_.size() <= kMaxParts && names.insert(part.name).second &&
                   part.tally.max_values <= kLargestValue);
  }
  std::uint64_t start = sizeof(IndexHeader);
  for (std::uint64_t left = reader.get(); left > 0; --left) {
    file_names_.push_back(reader.get_text());
    const IndexSection& section = sections_.emplace_back(reader.get<IndexSection>());
    reader.require(is_well_formed(section, start, range.offset));
    start = section.end;
    firsts_.push_back(samples() + section.samples);
  }
  reader.require(reader.done() && start == range.offset && totals_.has_checksums <= 1 &&
                 totals_.first_left_out_shard < sections_.size() && totals_.damaged <= samples() &&
                 (totals_.damaged == 0 || totals_.first_damaged < samples()));
}

SamplePlace IndexDirectory::place_of(std::uint64_t id) const {
  STOKER_CHECK(id < samples());
  const std::size_t shard = range_holding(firsts_, id);
  return place_in(shard, id - firsts_[shard]);
}

SamplePlace IndexDirectory::place_in(std::size_t shard, std::uint64_t number) const {
  const IndexSection& section = sections_[shard];
  const std::uint64_t start = section.start + number / kSamplesPerBlock * section.block_size;
  return {shard, number, {start, std::min(section.block_size, section.summary_start - start)}};
}

void IndexDirectory::check_piece(const ShardRange& range, std::string_view bytes) {
  require_valid(
      bytes.size() >= kChecksumBytes &&
          value_at<std::uint64_t>(bytes) == piece_checksum(range.offset, bytes.substr(kChecksumBytes)),
      range.offset);
}

IndexedSample IndexDirectory::sample_in(std::string_view block, const SamplePlace& place) const {
  const auto require = [&](bool condition) { require_valid(condition, place.block.offset); };
  const IndexSection& section = sections_[place.shard];
  const std::uint64_t position = place.number % kSamplesPerBlock;
  const std::uint64_t entries = std::min(kSamplesPerBlock, section.samples - (place.number - position));
  const auto entry_at = [&](std::uint64_t number) { return kChecksumBytes + number * sizeof(BlockEntry); };
  require(block.size() >= entry_at(entries));
  const auto entry = value_at<BlockEntry>(block, entry_at(position));
  const std::uint32_t begin = position == 0 ? 0 : value_at<BlockEntry>(block, entry_at(position - 1)).end;
  block.remove_prefix(entry_at(entries));
  require(begin <= entry.end && entry.end <= block.size());
  block = block.substr(begin, entry.end - begin);

  ShardSample sample{place.shard, entry.offset, entry.size, {}};
  const std::size_t values = count_values(*format_, sample);
  const std::size_t checksum_bytes = totals_.has_checksums * values * kChecksumBytes;
  require(checksum_bytes + (format_->has_members ? values * sizeof(TarMember) : 0) <= block.size());
  sample.note = block.substr(checksum_bytes);
  const ShardRange whole{0, section.inflated_size != 0 ? section.inflated_size : section.size};
  for (std::size_t value = 0; value < values; ++value)
    require(whole.contains(value_of(*format_, sample, value)));
  require(format_->has_members || sample.damaged() || (sample.size > 0 && sample.size <= 2 * kLargestValue));
  return {sample, block.substr(0, checksum_bytes)};
}

ShardTable IndexDirectory::table_of(std::size_t shard, std::string_view index) const {
  const IndexSection& section = sections_[shard];
  ShardTable table;
  table.inflated_size = section.inflated_size;
  for (std::uint64_t number = 0; number < section.samples; ++number) {
    const SamplePlace place = place_in(shard, number);
    const std::string_view block = index.substr(place.block.offset, place.block.size);
    if (number % kSamplesPerBlock == 0) check_piece(place.block, block);
    const auto [sample, checksums] = sample_in(block, place);
    require_valid(table.add(sample.offset, sample.size, sample.note), place.block.offset);
    for (std::size_t at = 0; at < checksums.size(); at += kChecksumBytes)
      table.checksums.push_back(value_at<std::uint64_t>(checksums, at));
  }

  const ShardRange summary{section.summary_start, section.end - section.summary_start};
  PieceReader reader(summary, index.substr(summary.offset, summary.size));
  table.left_out = reader.get_left_out();
  table.excerpts = reader.get_text();
  std::vector<std::uint32_t> own_numbers(parts_.size(), ShardTable::kNoPart);
  for (std::uint64_t left = reader.get(); left > 0; --left) {
    const std::uint64_t part = reader.get();
    reader.require(part < parts_.size() && own_numbers[part] == ShardTable::kNoPart);
    own_numbers[part] = static_cast<std::uint32_t>(table.parts.size());
    table.parts.push_back({parts_[part].name, reader.get<SamplePart::Tally>()});
  }
  reader.require(reader.done() && (!format_->has_members || table.renumber_members(own_numbers)));
  return table;
}

}  // namespace stoker::daemon

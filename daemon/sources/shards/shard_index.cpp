#include "daemon/sources/shards/shard_index.hpp"

#include <malloc.h>

#include <algorithm>
#include <bit>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/data_file.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

static_assert(std::endian::native == std::endian::little);

constexpr std::size_t kMostParts = 4096;
constexpr std::size_t kWriteSize = std::size_t{1} << 20U;
constexpr std::size_t kStartSize = 512;
constexpr std::uint64_t kFingerprintBlocks = 4;
constexpr std::uint64_t kFingerprintBlockSize = 4096;

void append_with_length(std::string_view text, std::string& out) {
  out.append(bytes_of(static_cast<std::uint32_t>(text.size()))).append(text);
}

/// Takes a text that its length leads off the front of `rest`, if all of it is there.
std::optional<std::string_view> take_with_length(std::string_view& rest) {
  if (rest.size() < sizeof(std::uint32_t)) return std::nullopt;
  const auto length = value_at<std::uint32_t>(rest);
  const std::string_view text = rest.substr(sizeof(length), length);
  rest.remove_prefix(sizeof(length) + text.size());
  return text.size() == length ? std::optional(text) : std::nullopt;
}

bool lies_before(const ShardIndex::Section& section, std::uint64_t end) {
  constexpr std::size_t kEntry = sizeof(ShardIndex::Entry);
  return section.start <= end && section.count <= (end - section.start) / kEntry &&
         section.note_bytes <= end - section.start - section.count * kEntry;
}

}  // namespace

ShardIndex::ShardIndex(const ShardFormat& format, Shards& shards, const std::string& origin,
                       Reporter& reporter) {
  Cache cache(reporter);
  const auto build = [&](const Append& append) {
    try {
      ShardScan::build(format, shards, cache, append, reporter);
    } catch (const common::BadSample& error) {
      throw BadSpec(error.what());
    }
  };
  cached_ = cache.open_or_build({.kind = std::string(format.kind),
                                 .path = origin,
                                 .version = format.version,
                                 .usable = [&](std::string_view payload) { return adopt(payload, shards); },
                                 .build = build});
  STOKER_CHECK(adopt(cached_.payload, shards));
  for (std::size_t shard = 0; shard < sections_.size(); ++shard) {
    if (sections_[shard].inflated != 0) shards.inflate(shard, cache, reporter);
  }
  // Every worker would inherit the descriptors, and the heap that the scan has freed.
  shards.end_opening();
  ::malloc_trim(0);
}

bool ShardIndex::adopt(std::string_view payload, const Shards& shards) {
  if (payload.size() < sizeof(Footer)) return false;
  footer_ = value_at<Footer>(payload, payload.size() - sizeof(Footer));
  payload.remove_suffix(sizeof(Footer));
  const std::uint64_t start = footer_.sections_start;
  if (footer_.shards != shards.count() || start > payload.size() || start % alignof(Section) != 0 ||
      footer_.shards > (payload.size() - start) / sizeof(Section)) {
    return false;
  }
  sections_ = {reinterpret_cast<const Section*>(payload.data() + start), footer_.shards};
  std::uint64_t samples = 0;
  for (std::size_t shard = 0; shard < sections_.size(); ++shard) {
    const Section& section = sections_[shard];
    if (section.state != shards.state(shard) || section.first != samples || !lies_before(section, start))
      return false;
    samples += section.count;
  }
  parts_.clear();
  for (std::string_view rest = payload.substr(start + sections_.size_bytes());
       rest.size() > sizeof(Part::Tally);) {
    const auto tally = value_at<Part::Tally>(rest);
    rest.remove_prefix(sizeof(tally));
    const std::optional<std::string_view> name = take_with_length(rest);
    if (!name) return false;
    parts_.push_back({std::string(*name), tally});
  }
  return samples == footer_.samples && parts_.size() == footer_.parts;
}

ShardIndex::Sample ShardIndex::operator[](std::uint64_t id) const {
  STOKER_CHECK(id < footer_.samples);
  const auto section = std::partition_point(
      sections_.begin(), sections_.end(), [&](const Section& each) { return each.first + each.count <= id; });
  const std::string_view stored = cached_.payload.substr(section->start);
  const auto entry = value_at<Entry>(stored, (id - section->first) * sizeof(Entry));
  std::string_view notes = stored.substr(section->count * sizeof(Entry), section->note_bytes);
  notes.remove_prefix(std::min<std::size_t>(entry.note, notes.size()));
  return {static_cast<std::size_t>(section - sections_.begin()), entry.offset, entry.size,
          take_with_length(notes).value_or("")};
}

void ShardScan::build(const ShardFormat& format, Shards& shards, Cache& cache, const Append& append,
                      Reporter& reporter) {
  ShardScan scan(format, shards, append, reporter);
  for (std::size_t shard = 0; shard < shards.count(); ++shard) scan.scan(shard, cache);
  scan.finish();
}

void ShardScan::scan(std::size_t shard, Cache& cache) {
  shard_ = shard;
  rewind();
  settle(shards_.state(shard).stamp);
  const std::string_view start = view(0, kStartSize);
  if (is_compressed(start) && (format_.is_raw == nullptr || !format_.is_raw(start))) {
    shards_.inflate(shard, cache, reporter_);
    rewind();
  }
  ShardIndex::Section section{.state = shards_.state(shard),
                              .inflated = shards_.inflated(shard) ? 1U : 0U,
                              .first = footer_.samples,
                              .start = written_};
  notes_.clear();
  append_with_length("", notes_);
  format_.scan(*this);
  notes_.resize((notes_.size() + 7) / 8 * 8);
  write(notes_);
  section.count = footer_.samples - section.first;
  section.note_bytes = notes_.size();
  sections_.push_back(section);
  take_blocks_up_to(size());
  for (const std::string& block : blocks_) fingerprint_.add(block);
}

void ShardScan::rewind() {
  window_ = {};
  reads_ = 0;
  blocks_.clear();
}

void ShardScan::take_blocks_up_to(std::uint64_t offset) {
  const std::uint64_t length = std::min(size(), kFingerprintBlockSize);
  while (blocks_.size() < kFingerprintBlocks) {
    const std::uint64_t start = (size() - length) * blocks_.size() / (kFingerprintBlocks - 1);
    if (start > offset) return;
    shards_.read(shard_, start, blocks_.emplace_back(length, '\0'));
  }
}

void ShardScan::finish() {
  // Taken here, since what follows tells of inodes and times.
  footer_.fingerprint = fingerprint_.value();
  footer_.sections_start = written_;
  footer_.shards = sections_.size();
  footer_.parts = parts_.size();
  write(bytes_of_all<ShardIndex::Section>(sections_));
  for (const Part& part : parts_) append_with_length(part.name, unwritten_.append(bytes_of(part.tally)));
  write(bytes_of(footer_));
  flush();
}

std::string ShardScan::place(std::uint64_t offset) const {
  std::string text;
  shards_.append_place(shard_, offset, text);
  return text;
}

std::string_view ShardScan::view(std::uint64_t offset, std::size_t bytes) {
  if (offset >= size()) return {};
  bytes = std::min<std::uint64_t>(bytes, size() - offset);
  if (offset < window_offset_ || offset + bytes > window_offset_ + window_.size()) {
    if (reads_++ % 16 == 0) {
      reporter_.progress(concat("indexing ", path(), ", file ", shard_ + 1, " of ", shards_.count(), ": ",
                                footer_.samples, " samples"));
    }
    const std::size_t length = std::min<std::uint64_t>(std::max(bytes, format_.read_size), size() - offset);
    window_ = {};
    take_blocks_up_to(offset);
    if (buffer_.size() < length) buffer_.resize(length);
    shards_.read(shard_, offset, std::span(buffer_).first(length));
    window_ = {buffer_.data(), length};
    window_offset_ = offset;
  }
  return window_.substr(offset - window_offset_, bytes);
}

void ShardScan::refuse_if_mistaken(std::string_view what) {
  const std::string_view start = view(0, kStartSize);
  std::optional<std::string_view> found = describe_mistaken_file(start);
  if (found && found->starts_with("a tar archive")) found = "a tar archive: read it with webdataset";
  if (found) throw BadSpec(concat(path(), " is not ", what, " but ", *found));
}

std::optional<std::uint32_t> ShardScan::count(std::string_view part, std::uint64_t kinds,
                                              std::uint64_t values) {
  auto found = part_numbers_.find(part);
  if (found == part_numbers_.end()) {
    if (parts_.size() == kMostParts) {
      throw BadSpec(concat("\"", part, "\" in ", path(), " makes more than the limit of ", kMostParts,
                           " different names for fields"));
    }
    found = part_numbers_.emplace(part, parts_.size()).first;
    parts_.push_back({std::string(part)});
    last_holders_.push_back(UINT64_MAX);
  }
  const std::uint32_t number = found->second;
  if (std::exchange(last_holders_[number], footer_.samples) == footer_.samples) return std::nullopt;
  Part::Tally& tally = parts_[number].tally;
  tally = {tally.samples + 1, tally.kinds | kinds, std::min(tally.fewest, values),
           std::max(tally.most, values)};
  return number;
}

void ShardScan::add(std::uint64_t offset, std::uint32_t bytes, std::string_view note) {
  if (notes_.size() + note.size() > UINT32_MAX)
    throw BadSpec(path() + " has too many samples for one shard: split it");
  const auto note_start = static_cast<std::uint32_t>(note.empty() ? 0 : notes_.size());
  if (!note.empty()) append_with_length(note, notes_);
  write(bytes_of(ShardIndex::Entry{offset, bytes, note_start}));
  ++footer_.samples;
}

void ShardScan::add_damaged(std::uint64_t offset, std::string_view why) {
  if (footer_.damaged++ == 0) footer_.first_damaged = footer_.samples;
  add(offset, ShardIndex::kDamaged, why);
}

void ShardScan::write(std::string_view bytes) {
  fingerprint_.add(bytes);
  written_ += bytes.size();
  if (unwritten_.append(bytes).size() >= kWriteSize) flush();
}

void ShardScan::flush() {
  append_(unwritten_);
  unwritten_.clear();
}

}  // namespace stoker::daemon

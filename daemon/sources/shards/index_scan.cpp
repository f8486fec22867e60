#include "daemon/sources/shards/index_scan.hpp"

#include <algorithm>

#include "daemon/cache/bytes.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

constexpr std::size_t kWriteSize = std::size_t{1} << 20U;
constexpr std::uint64_t kFingerprintBlocks = 4;
constexpr std::uint64_t kFingerprintBlockSize = 4096;

void append_with_length(std::string_view text, std::string& out) {
  out.append(bytes_of(static_cast<std::uint32_t>(text.size()))).append(text);
}

}  // namespace

void IndexScan::build(const ShardFormat& format, Shards& shards, Cache& cache, const Append& append,
                      Reporter& reporter) {
  IndexScan scan(format, shards, append, reporter);
  for (std::size_t shard = 0; shard < shards.count(); ++shard) scan.scan(shard, cache);
  scan.finish();
}

void IndexScan::scan(std::size_t shard, Cache& cache) {
  shard_ = shard;
  rewind();
  wait_until_settled(shards_.state(shard).stamp);
  if (format_.is_compressed(view(0, kShardStartSize))) {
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

void IndexScan::rewind() {
  window_ = {};
  reads_ = 0;
  blocks_.clear();
}

void IndexScan::take_blocks_up_to(std::uint64_t offset) {
  const std::uint64_t length = std::min(size(), kFingerprintBlockSize);
  while (blocks_.size() < kFingerprintBlocks) {
    const std::uint64_t start = (size() - length) * blocks_.size() / (kFingerprintBlocks - 1);
    if (start > offset) return;
    shards_.read(shard_, start, blocks_.emplace_back(length, '\0'));
  }
}

void IndexScan::finish() {
  // The fingerprint is taken here, because the rest of the index holds inodes and times, which differ in a
  // copy.
  footer_.fingerprint = fingerprint_.value();
  footer_.sections_start = written_;
  footer_.shards = sections_.size();
  footer_.parts = parts().size();
  write(bytes_of_all<ShardIndex::Section>(sections_));
  append_with_length(why_first_left_out_, unwritten_);
  for (const SamplePart& part : parts())
    append_with_length(part.name, unwritten_.append(bytes_of(part.tally)));
  write(bytes_of(footer_));
  flush();
}

std::string IndexScan::location(std::uint64_t offset) const {
  std::string text;
  shards_.append_location(shard_, offset, text);
  return text;
}

std::string_view IndexScan::view(std::uint64_t offset, std::size_t bytes) {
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

void IndexScan::on_sample(std::uint64_t offset, std::uint32_t size, std::string_view note) {
  if (size == ShardSample::kDamaged && footer_.damaged++ == 0) footer_.first_damaged = footer_.samples;
  if (notes_.size() + note.size() > UINT32_MAX)
    throw BadSpec(path() + " has too many samples for one shard: split it");
  const auto note_start = static_cast<std::uint32_t>(note.empty() ? 0 : notes_.size());
  if (!note.empty()) append_with_length(note, notes_);
  write(bytes_of(ShardIndex::Entry{offset, size, note_start}));
  ++footer_.samples;
}

void IndexScan::leave_out(std::uint64_t offset, std::string_view why) {
  if (footer_.left_out++ > 0) return;
  footer_.first_left_out_shard = shard_;
  footer_.first_left_out_offset = offset;
  why_first_left_out_ = why;
}

void IndexScan::write(std::string_view bytes) {
  fingerprint_.add(bytes);
  written_ += bytes.size();
  if (unwritten_.append(bytes).size() >= kWriteSize) flush();
}

void IndexScan::flush() {
  append_(unwritten_);
  unwritten_.clear();
}

}  // namespace stoker::daemon

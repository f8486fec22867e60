#include "daemon/sources/shards/index/index_writer.hpp"

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/shards/index/sample_values.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

void put_number(std::uint64_t number, std::string& out) { out.append(bytes_of(number)); }

void put_text(std::string_view text, std::string& out) {
  put_number(text.size(), out);
  out.append(text);
}

void put_left_out(const LeftOut& left_out, std::string& out) {
  put_number(left_out.count, out);
  put_number(left_out.offset, out);
  put_text(left_out.why, out);
}

/// Calls `use` with each of the table's blocks, without its checksum and padding.
void for_each_block(const ShardFormat& format, const ShardTable& table,
                    const std::function<void(std::string& block, bool is_last)>& use) {
  std::span<const std::uint64_t> checksums = table.checksums;
  std::string block;
  std::string notes;
  for (std::size_t position = 0; position < table.count(); ++position) {
    const ShardSample sample = table[position];
    const std::size_t values = std::min<std::size_t>(count_values(format, sample), checksums.size());
    notes.append(bytes_of_all(checksums.first(values))).append(sample.note);
    checksums = checksums.subspan(values);
    block.append(bytes_of(BlockEntry{sample.offset, sample.size, static_cast<std::uint32_t>(notes.size())}));
    const bool is_last = position + 1 == table.count();
    if (!is_last && (position + 1) % kSamplesPerBlock != 0) continue;
    use(block.append(notes), is_last);
    block.clear();
    notes.clear();
  }
}

}  // namespace

IndexWriter::IndexWriter(const ShardFormat& format, bool checksums, const Append& append)
    : format_(format), out_(append), totals_{.scan_version = format.version, .has_checksums = checksums} {
  out_.put(IndexHeader{});
}

void IndexWriter::add(const Shards& shards, std::size_t shard, ShardTable table) {
  std::string summary;
  put_left_out(table.left_out, summary);
  put_text(table.excerpts, summary);
  put_number(table.parts.size(), summary);
  std::vector<std::uint32_t> numbers;
  for (const SamplePart& part : table.parts) {
    numbers.push_back(parts_.number_of(part.name, shards.path(shard)));
    parts_.tally(numbers.back()).add(part.tally);
    put_number(numbers.back(), summary);
    summary.append(bytes_of(part.tally));
  }
  STOKER_CHECK(!format_.has_members || table.renumber_members(numbers));
  table.add_to_fingerprint(fingerprint_);
  count_faults(table);

  IndexSection section{
      .size = shards.state(shard).size,
      .inflated_size = table.inflated_size,
      .contents_hash = hash(bytes_of_all<std::uint64_t>(table.checksums)) ^ hash(table.excerpts),
      .copy_hash = shards.copy_hash(shard),
      .samples = table.count(),
      .start = out_.size()};
  write_blocks(table, shards.path(shard), section);
  section.summary_start = out_.size();
  write_piece(summary);
  section.end = out_.size();
  put_text(shards.file_name(shard), sections_);
  sections_.append(bytes_of(section));
  samples_ += table.count();
  ++shards_;
}

void IndexWriter::count_faults(const ShardTable& table) {
  for (std::size_t position = 0; position < table.count(); ++position) {
    if (table[position].damaged() && totals_.damaged++ == 0) totals_.first_damaged = samples_ + position;
  }
  if (left_out_.count == 0 && table.left_out.count > 0) {
    left_out_ = table.left_out;
    totals_.first_left_out_shard = shards_;
  } else {
    left_out_.count += table.left_out.count;
  }
}

// A shard's blocks are padded to one size, so that a reader can work out where a sample's block is.
void IndexWriter::write_blocks(const ShardTable& table, const std::string& path, IndexSection& section) {
  std::size_t largest = 0;
  for_each_block(format_, table, [&](const std::string& block, bool /*is_last*/) {
    largest = std::max(largest, block.size());
  });
  section.block_size = sizeof(std::uint64_t) + largest;
  if (section.block_size > kLargestIndexPiece)
    throw proto::BadSpec(path + " has names that are too long for an index: shorten them");
  for_each_block(format_, table, [&](std::string& block, bool is_last) {
    if (!is_last) block.resize(largest);
    write_piece(block);
  });
}

void IndexWriter::write_piece(std::string_view bytes) {
  out_.put(piece_checksum(out_.size(), bytes));
  out_.add(bytes);
}

void IndexWriter::finish() {
  totals_.fingerprint = fingerprint_.value();
  std::string directory;
  put_text(format_.kind, directory);
  directory.append(bytes_of(totals_));
  put_left_out(left_out_, directory);
  put_number(parts_.all().size(), directory);
  for (const SamplePart& part : parts_.all()) {
    put_text(part.name, directory);
    directory.append(bytes_of(part.tally));
  }
  put_number(shards_, directory);
  const IndexFooter footer{out_.size()};
  write_piece(directory.append(sections_));
  out_.put(footer);
  out_.flush();
}

}  // namespace stoker::daemon

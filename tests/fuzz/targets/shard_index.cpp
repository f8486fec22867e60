// An input is a byte of options, and then an index file for a shard that the target writes.

#include <iomanip>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/definition.hpp"
#include "daemon/sources/shards/index/index_directory.hpp"
#include "daemon/sources/shards/index/index_journal.hpp"
#include "daemon/sources/shards/index/index_scan.hpp"
#include "daemon/sources/shards/index/index_writer.hpp"
#include "proto/text.hpp"
#include "tests/fuzz/shards.hpp"

namespace stoker::fuzz::shard_index_target {
namespace {

using daemon::IndexDirectory;

/// This option fixes the checksums of the index's pieces, since otherwise no mutated piece would be parsed.
constexpr std::uint8_t kFixChecksums = 1;
constexpr std::uint8_t kRecords = 2;

std::string tar_member(const std::string& name, std::string data) {
  std::string header = name;
  header.resize(124);
  header += proto::concat(std::oct, std::setw(11), std::setfill('0'), data.size());
  header.resize(148);
  header.append(8, ' ').append("0").resize(257);
  header.append("ustar").resize(512);
  unsigned sum = 0;
  for (const char byte : header) sum += static_cast<unsigned char>(byte);
  header.replace(148, 7, proto::concat(std::oct, std::setw(6), std::setfill('0'), sum, '\0'));
  data.resize(512);
  return header + data;
}

std::string image_record(const std::string& image) {
  return proto::concat("\x0a\x23\xd7\xce", little_endian(std::uint32_t{28}), std::string(24, '\0'), image);
}

struct Dataset {
  const daemon::ShardFormat& format;
  std::string bytes;
  std::string path = save(std::string(format.kind), bytes);
};

const Dataset& dataset_for(std::uint8_t options) {
  const auto format = [](const std::string& kind) -> const daemon::ShardFormat& {
    return *daemon::definition_of(proto::Document::parse(R"({"kind": ")" + kind + "\"}")).shard_format;
  };
  static const Dataset tar{format("webdataset"), tar_member("a.bin", "one") + tar_member("b.bin", "two") +
                                                     tar_member("README", "") + std::string(512, '\0')};
  static const Dataset records{format("recordio"), image_record("abcd") + image_record("efgh") + "\x0a\x23"};
  return (options & kRecords) != 0 ? records : tar;
}

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (const std::uint8_t options : {std::uint8_t{0}, kRecords}) {
    const Dataset& dataset = dataset_for(options);
    SilentReporter reporter;
    daemon::Cache cache(reporter);
    daemon::Shards shards({dataset.path}, {}, daemon::PageStore::for_shards_beside, reporter);
    daemon::ShardTable table = scan_shard(dataset.format, shards, 0, true, cache, reporter);
    table.excerpts.clear();  // They would take most of the mutations.
    std::string index;
    const daemon::Append append = [&](std::string_view bytes) { index += bytes; };
    daemon::IndexWriter writer(dataset.format, true, append);
    writer.add(shards, 0, std::move(table));
    writer.finish();
    inputs.push_back(static_cast<char>(options) + index);
    inputs.push_back(static_cast<char>(options | kFixChecksums) + index);
  }
  return inputs;
}

void fix_checksum(std::string& index, std::uint64_t start, std::uint64_t end) {
  if (start > end || end - start < sizeof(std::uint64_t)) return;
  const std::string_view rest =
      std::string_view(index).substr(start, end - start).substr(sizeof(std::uint64_t));
  index.replace(start, sizeof(std::uint64_t), daemon::bytes_of(daemon::piece_checksum(start, rest)));
}

void fix_checksums(const daemon::ShardFormat& format, std::string& index) try {
  if (index.size() < sizeof(daemon::IndexFooter)) return;
  const std::size_t end = index.size() - sizeof(daemon::IndexFooter);
  fix_checksum(index, daemon::value_at<std::uint64_t>(index, end), end);
  const IndexDirectory directory(format, index);
  for (std::uint64_t id = 0; id < directory.samples(); ++id) {
    const daemon::ShardRange block = directory.place_of(id).block;
    fix_checksum(index, block.offset, block.offset + block.size);
  }
  for (const daemon::IndexSection& section : directory.sections())
    fix_checksum(index, section.summary_start, section.end);
} catch (const daemon::BadIndex&) {
}

/// Does what `stoker index` does with an earlier index.
void copy_tables(const Dataset& dataset, std::string_view index) try {
  SilentReporter reporter;
  const daemon::Shards shards({dataset.path}, {}, daemon::PageStore::for_shards_beside, reporter);
  const IndexDirectory directory(dataset.format, index);
  const daemon::Append ignore = [](std::string_view /*bytes*/) {};
  daemon::IndexWriter writer(dataset.format, true, ignore);
  for (std::size_t shard = 0; shard < directory.sections().size(); ++shard)
    writer.add(shards, 0, directory.table_of(shard, index));
  writer.finish();
} catch (const daemon::BadIndex&) {
}

/// Does what `stoker index` does with the journal of a run that was killed. The index is its first record,
/// and then stands for the bytes that follow.
void replay_journal(const Dataset& dataset, const std::string& index) {
  SilentReporter reporter;
  const daemon::Shards shards({dataset.path}, {}, daemon::PageStore::for_shards_beside, reporter);
  daemon::KnownShards known(dataset.format, shards, true, reporter);
  daemon::IndexJournal(save("journal", little_endian(index.size()) + index + index), reporter).replay(known);
  STOKER_CHECK(known.table_of(0).has_value() == known.has_all());
}

bool run(std::string_view input) {
  const std::uint8_t options = take_byte(input);
  const Dataset& dataset = dataset_for(options);
  std::string index(input);
  if ((options & kFixChecksums) != 0) fix_checksums(dataset.format, index);
  copy_tables(dataset, index);
  replay_journal(dataset, index);
  const std::string spec =
      proto::concat(R"({"kind": ")", dataset.format.kind, R"(", "index": ")", save("shard-index", index),
                    R"(", ")", dataset.format.paths_option, R"(": ")", dataset.path, "\"}");
  SilentReporter reporter;
  try {
    const std::unique_ptr<daemon::Source> source =
        daemon::open_source(proto::Document::parse(spec), reporter);
    for (std::uint64_t id = 0; id < source->info().count; ++id) {
      const Sample sample = read_sample(*source, id);
      source->start_reading_ahead();
      // Whatever the index says, a field of bytes can only hold bytes of the shard.
      if (sample && !sample->empty() && source->info().fields[0].type.kind == proto::FieldKind::bytes)
        STOKER_CHECK(dataset.bytes.find(sample->front()) != std::string::npos);
    }
  } catch (const proto::BadSpec&) {
    return false;
  }
  return true;
}

const Target target{"shard_index", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::shard_index_target

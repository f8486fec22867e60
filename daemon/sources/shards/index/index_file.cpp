#include "daemon/sources/shards/index/index_file.hpp"

#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

constexpr std::string_view kListRemedy = ": name the same files in the same order, or run stoker index again";

Shards open_index_file(const std::string& path, Reporter& reporter) try {
  return {{path}, {}, PageStore::for_index, reporter};
} catch (const BadSpec& error) {
  throw BadSpec(concat("index: ", error.what()));
}

/// Calls `use`, and names the index in the errors that do not.
template <class Use>
auto naming_index(const std::string& path, const Use& use) try {
  return use();
} catch (const BadIndex& error) {
  throw IndexMismatch(concat("the index ", path, " ", error.what()));
} catch (const common::BadSample& error) {
  // Which samples are skipped must not depend on whether the index can be read.
  throw IndexMismatch(error.what());
}

}  // namespace

IndexFile::IndexFile(const ShardFormat& format, const std::string& path, Reporter& reporter)
    : file_(open_index_file(path, reporter)), directory_(read_directory(format)) {}

IndexDirectory IndexFile::read_directory(const ShardFormat& format) {
  file_.reclaim_cache();
  std::string bytes;
  const auto read_range = [&](const ShardRange& range) -> std::string_view {
    bytes.resize(range.size);
    file_.read(0, range.offset, bytes);
    return bytes;
  };
  return naming_index(path(), [&] {
    IndexDirectory directory(format, file_.size(0), read_range);
    if (directory.totals().has_checksums == 0) throw BadIndex("has no checksums: make one with stoker index");
    return directory;
  });
}

std::vector<std::optional<IndexedContents>> IndexFile::contents_of(std::size_t shards) const {
  const std::vector<IndexSection>& sections = directory_.sections();
  if (shards != sections.size()) {
    throw BadSpec(concat("the index ", path(), " was made for ", sections.size(),
                         sections.size() == 1 ? " shard" : " shards", ", but the list has ", shards,
                         kListRemedy));
  }
  std::vector<std::optional<IndexedContents>> contents(shards);
  for (std::size_t shard = 0; shard < shards; ++shard) {
    const IndexSection& section = sections[shard];
    if (section.inflated_size == 0) contents[shard] = {section.size, section.contents_hash};
  }
  return contents;
}

void IndexFile::check_names_and_sizes(const Shards& shards) const {
  for (std::size_t shard = 0; shard < shards.count(); ++shard) {
    if (shards.file_name(shard) != directory_.file_name(shard)) {
      throw BadSpec(concat("the index ", path(), " was made for a list that has ",
                           directory_.file_name(shard), " where this one has ", shards.path(shard),
                           kListRemedy));
    }
    const std::uint64_t size = shards.state(shard).size;
    const std::uint64_t indexed_size = directory_.sections()[shard].size;
    if (size != indexed_size) throw BadSpec(describe_other_size(shards.path(shard), size, indexed_size));
  }
}

bool IndexFile::load(const SamplePlace& place, bool fetch) {
  const auto [offset, size] = place.block;
  if (offset == block_offset_) {
    if (fetch) file_.release(0, offset, size);
    return true;
  }
  block_offset_ = 0;
  block_.resize(size);
  if (fetch) {
    file_.read(0, offset, block_);
  } else if (!file_.peek(0, offset, block_)) {
    return false;
  }
  IndexDirectory::check_piece(place.block, block_);
  block_offset_ = offset;
  return true;
}

IndexedSample IndexFile::read(const SamplePlace& place) {
  return naming_index(path(), [&] {
    load(place, true);
    return directory_.sample_in(block_, place);
  });
}

std::optional<IndexedSample> IndexFile::peek(const SamplePlace& place) try {
  return load(place, false) ? std::optional(directory_.sample_in(block_, place)) : std::nullopt;
} catch (const BadSpec&) {
  return std::nullopt;
} catch (const common::BadSample&) {
  return std::nullopt;
}

}  // namespace stoker::daemon

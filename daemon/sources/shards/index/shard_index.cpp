#include "daemon/sources/shards/index/shard_index.hpp"

#include <malloc.h>

#include "common/cache_files.hpp"
#include "daemon/sources/shards/index/cached_index.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

/// Refuses compressed shards that do not fit the cache directory before any is downloaded.
void check_room_for_inflated(const IndexDirectory& directory, const std::string& origin) {
  const std::uint64_t budget = common::cache_budget();
  std::uint64_t left = budget;
  for (const IndexSection& section : directory.sections()) {
    if (section.inflated_size > left) {
      throw proto::BadSpec(
          concat("random access to the compressed shards of ", origin,
                 " needs them inflated, which takes more than the cache directory's budget of ",
                 proto::format_bytes(budget), ": read them with sources.stream, ",
                 "store them uncompressed, or raise STOKER_CACHE_SIZE"));
    }
    left -= section.inflated_size;
  }
}

}  // namespace

ShardIndex::ShardIndex(const ShardFormat& format, const std::vector<std::string>& paths,
                       const std::optional<std::string>& file, const std::string& origin, Reporter& reporter)
    : format_(format),
      file_(file ? std::make_unique<IndexFile>(format, *file, reporter) : nullptr),
      shards_(paths, file_ ? file_->contents_of(paths.size()) : Shards::Indexed(),
              PageStore::for_shards_beside, reporter) {
  if (file_) {
    file_->check_names_and_sizes(shards_);
    check_room_for_inflated(directory(), origin);
  }
  shards_.reclaim_cache();
  Cache cache(reporter);
  if (!file_) {
    cached_ = open_cached_index(format, shards_, origin, cache, reporter);
    cached_directory_.emplace(format, cached_.payload);
  }
  inflate_shards(cache, reporter);
  // Every worker would otherwise inherit the descriptors, and the memory that the scan has freed.
  end_opening();
  ::malloc_trim(0);
}

void ShardIndex::inflate_shards(Cache& cache, Reporter& reporter) {
  shards_.begin_scan(format_.is_compressed, reporter);
  for (std::size_t shard = 0; shard < shards_.count(); ++shard) {
    const std::uint64_t size = directory().sections()[shard].inflated_size;
    if (size == 0) continue;
    shards_.inflate(shard, cache, reporter);
    if (shards_.size(shard) != size) refuse_contents(shard, "once it is inflated");
  }
}

void ShardIndex::refuse_contents(std::size_t shard, std::string_view where) const {
  throw IndexMismatch(concat(shards_.path(shard), " does not fit the index", file_ ? " " + file_->path() : "",
                             ", since it has other contents ", where,
                             ": restore the file, or delete the index and run stoker index again"));
}

ShardSample ShardIndex::look_up(std::uint64_t id) {
  const SamplePlace place = directory().place_of(id);
  current_ = file_
                 ? file_->read(place)
                 : directory().sample_in(cached_.payload.substr(place.block.offset, place.block.size), place);
  return current_.sample;
}

std::optional<ShardSample> ShardIndex::peek(std::uint64_t id) {
  if (!file_) return look_up(id);
  const std::optional<IndexedSample> found = file_->peek(directory().place_of(id));
  current_ = found.value_or(IndexedSample());
  return found ? std::optional(found->sample) : std::nullopt;
}

std::size_t ShardIndex::find_value(const ShardRange& range) const {
  for (std::size_t number = 0;; ++number) {
    STOKER_CHECK(number < count_values(format_, current_.sample));
    if (value_of(format_, current_.sample, number).contains(range)) return number;
  }
}

std::string_view ShardIndex::read(const ShardRange& range, std::vector<char>& buffer) {
  const std::size_t shard = current_.sample.shard;
  const std::size_t number = file_ ? find_value(range) : 0;
  const ShardRange whole = file_ ? value_of(format_, current_.sample, number) : range;
  if (buffer.size() < whole.size) buffer.resize(whole.size);
  const std::span<char> out = std::span(buffer).first(whole.size);
  const std::string_view bytes(out.data(), out.size());
  shards_.read(shard, whole.offset, out);
  if (file_) {
    const auto checksum = value_at<std::uint64_t>(current_.checksums, number * sizeof(std::uint64_t));
    // The cache may have kept the bytes of a wrong copy, which the server has replaced since.
    if (hash(bytes) != checksum &&
        (!shards_.read_afresh(shard, whole.offset, out) || hash(bytes) != checksum))
      refuse_contents(shard, concat("in the ", whole.size, " bytes from byte ", whole.offset));
  }
  return bytes.substr(range.offset - whole.offset, range.size);
}

void ShardIndex::read_entry_ahead(std::uint64_t id) {
  if (!file_) return;
  const ShardRange block = directory().place_of(id).block;
  file_->file().read_ahead(0, block.offset, block.size);
}

bool ShardIndex::is_entry_in_flight(std::uint64_t id) const {
  if (!file_) return false;
  const ShardRange block = directory().place_of(id).block;
  return file_->file().is_in_flight(0, block.offset, block.size);
}

void ShardIndex::read_ahead(const ShardRange& range) {
  const ShardRange whole = file_ ? value_of(format_, current_.sample, find_value(range)) : range;
  shards_.read_ahead(current_.sample.shard, whole.offset, whole.size);
}

void ShardIndex::start_reading_ahead() {
  if (file_) file_->file().start_reading_ahead();
  shards_.start_reading_ahead();
}

void ShardIndex::begin_scan(Reporter& reporter) {
  if (file_) file_->file().begin_scan([](std::string_view /*start*/) { return false; }, reporter);
  shards_.begin_scan(format_.is_compressed, reporter);
}

void ShardIndex::end_opening() {
  close_index_file();
  shards_.end_opening();
}

void ShardIndex::close_index_file() {
  if (file_) file_->file().end_opening();
}

}  // namespace stoker::daemon

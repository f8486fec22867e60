#include "daemon/sources/shards/shard_index.hpp"

#include <malloc.h>

#include <algorithm>
#include <bit>

#include "daemon/sources/shards/index_scan.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;

static_assert(std::endian::native == std::endian::little);

/// Takes a length-prefixed text off the front of `rest`, if all of it is there.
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
      IndexScan::build(format, shards, cache, append, reporter);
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
  // Every worker would otherwise inherit the descriptors, and the memory that the scan has freed.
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
  std::string_view rest = payload.substr(start + sections_.size_bytes());
  const std::optional<std::string_view> why = take_with_length(rest);
  if (!why || footer_.first_left_out_shard >= footer_.shards) return false;
  why_first_left_out_ = *why;
  parts_.clear();
  while (rest.size() > sizeof(SamplePart::Tally)) {
    const auto tally = value_at<SamplePart::Tally>(rest);
    rest.remove_prefix(sizeof(tally));
    const std::optional<std::string_view> name = take_with_length(rest);
    if (!name) return false;
    parts_.push_back({std::string(*name), tally});
  }
  return samples == footer_.samples && parts_.size() == footer_.parts;
}

ShardSample ShardIndex::operator[](std::uint64_t id) const {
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

}  // namespace stoker::daemon

#include "daemon/codecs/video/video_index.hpp"

#include <cstring>
#include <span>

#include "common/random.hpp"
#include "daemon/cache/bytes.hpp"

namespace stoker::daemon {
namespace {

/// An index is three entries of one row each.
enum class IndexPart : std::uint8_t { header, packets, frames };

Store::Entry entry_of(std::uint64_t key, IndexPart part, std::size_t bytes) {
  return {common::derive(key, static_cast<std::uint64_t>(part)), 1, static_cast<std::int64_t>(bytes)};
}

template <class Record>
bool load_part(Store& store, std::uint64_t key, IndexPart part, std::span<Record> records) {
  const Store::Entry entry = entry_of(key, part, records.size_bytes());
  std::vector<std::uint8_t> row(entry.stride());
  if (!store.load(entry, 0, 1, row.data())) return false;
  std::memcpy(records.data(), row.data(), records.size_bytes());
  return true;
}

bool save_part(Store& store, std::uint64_t key, IndexPart part, std::string_view bytes) {
  const Store::Entry entry = entry_of(key, part, bytes.size());
  std::vector<std::uint8_t> row(entry.stride());
  std::memcpy(row.data(), bytes.data(), bytes.size());
  return store.save(entry, row.data());
}

}  // namespace

std::optional<VideoIndex> VideoIndex::load(Store& store, std::uint64_t key) {
  VideoIndex index;
  if (!load_part(store, key, IndexPart::header, std::span(&index.header, 1))) return std::nullopt;
  index.packets.resize(index.header.packets);
  index.frames.resize(index.header.frames);
  if (!load_part(store, key, IndexPart::packets, std::span(index.packets)) ||
      !load_part(store, key, IndexPart::frames, std::span(index.frames)))
    return std::nullopt;
  return index;
}

void VideoIndex::save(Store& store, std::uint64_t key) const {
  if (save_part(store, key, IndexPart::packets, bytes_of_all(std::span(packets))) &&
      save_part(store, key, IndexPart::frames, bytes_of_all(std::span(frames))))
    save_part(store, key, IndexPart::header, bytes_of(header));
}

}  // namespace stoker::daemon

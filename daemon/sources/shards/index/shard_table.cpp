#include "daemon/sources/shards/index/shard_table.hpp"

#include <cstddef>

#include "daemon/cache/bytes.hpp"
#include "daemon/sources/shards/tar_scan.hpp"

namespace stoker::daemon {

bool ShardTable::add(std::uint64_t offset, std::uint32_t size, std::string_view note) {
  if (notes_.size() + note.size() > UINT32_MAX) return false;
  entries_.push_back({offset, size, static_cast<std::uint32_t>(note.empty() ? 0 : notes_.size())});
  if (!note.empty()) notes_.append(bytes_of(static_cast<std::uint32_t>(note.size()))).append(note);
  return true;
}

ShardSample ShardTable::operator[](std::size_t position) const {
  const Entry& entry = entries_[position];
  const auto length = value_at<std::uint32_t>(notes_, entry.note);
  return {0, entry.offset, entry.size, std::string_view(notes_).substr(entry.note + sizeof(length), length)};
}

bool ShardTable::renumber_members(std::span<const std::uint32_t> numbers) {
  for (const Entry& entry : entries_) {
    for (std::size_t member = 0; entry.size != ShardSample::kDamaged && member < entry.size; ++member) {
      const std::size_t at =
          entry.note + sizeof(std::uint32_t) + member * sizeof(TarMember) + offsetof(TarMember, part);
      const auto part = value_at<std::uint32_t>(notes_, at);
      if (part >= numbers.size() || numbers[part] == kNoPart) return false;
      std::memcpy(&notes_[at], &numbers[part], sizeof(part));
    }
  }
  return true;
}

void ShardTable::add_to_fingerprint(Hasher& fingerprint) const {
  fingerprint.add(bytes_of_all<Entry>(entries_));
  fingerprint.add(notes_);
  fingerprint.add(std::string(-notes_.size() % 8, '\0'));
  fingerprint.add(excerpts);
}

}  // namespace stoker::daemon

#include "daemon/sources/streams/stream_scan.hpp"

#include <cstring>

#include "daemon/sources/files/file_watch.hpp"
#include "daemon/sources/streams/stream_source.hpp"
#include "proto/address.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::concat;

std::optional<std::string> StreamScan::scan_shard(const std::string& path, std::uint64_t offset,
                                                  std::uint64_t lines_before) {
  lines_before_ = lines_before;
  shown_ = proto::without_secrets(path);
  first_offset_ = buffer_start_ = needed_from_ = read_up_to_ = offset;
  at_end_ = false;
  try {
    input_.open(path, format_.is_compressed, offset);
    format_.scan(*this);
    return std::nullopt;
  } catch (const RemoteError&) {
    throw;
  } catch (const FileChanged&) {
    throw;
  } catch (const proto::BadSpec& damage) {
    return damage.what();
  }
}

std::string StreamScan::location(std::uint64_t offset) const {
  return concat(shown_, input_.inflates() ? ", inflated, at byte " : " at byte ", offset);
}

std::uint64_t StreamScan::reach(std::uint64_t offset) {
  // The bytes of two samples are held at a time.
  constexpr std::uint64_t kMostHeld = std::uint64_t{3} * kLargestValue;
  if (offset > needed_from_ + kMostHeld) {
    throw proto::BadSpec(concat(location(needed_from_), ": the next sample is larger than the limit of ",
                                proto::format_bytes(kLargestValue)));
  }
  while (read_up_to_ < offset && !at_end_) {
    make_room();
    const std::size_t size = input_.read(buffer_.data() + (read_up_to_ - buffer_start_));
    read_up_to_ += size;
    at_end_ = size == 0;
  }
  return std::min(offset, read_up_to_);
}

void StreamScan::make_room() {
  if (read_up_to_ - buffer_start_ + ShardInput::kLargestRead <= buffer_.size()) return;
  const std::size_t needed = read_up_to_ - needed_from_;
  if (needed > 0) std::memmove(buffer_.data(), buffer_.data() + (needed_from_ - buffer_start_), needed);
  buffer_start_ = needed_from_;
  // With this much to spare, moving the needed bytes costs less than reading them did.
  buffer_.resize(std::max(buffer_.size(), 2 * needed + 4 * ShardInput::kLargestRead));
}

std::string_view StreamScan::bytes_from(std::uint64_t offset) const {
  STOKER_CHECK(needed_from_ <= offset && offset <= read_up_to_);
  return {buffer_.data() + (offset - buffer_start_), read_up_to_ - offset};
}

std::string_view StreamScan::view(std::uint64_t offset, std::size_t bytes) {
  return reach(offset + bytes) <= offset ? std::string_view() : bytes_from(offset).substr(0, bytes);
}

std::string_view StreamScan::read(const ShardSample& /*sample*/, std::uint64_t offset, std::size_t size,
                                  std::vector<char>& /*buffer*/) {
  STOKER_CHECK(offset + size <= read_up_to_);
  return bytes_from(offset).substr(0, size);
}

void StreamScan::on_sample(std::uint64_t offset, std::uint32_t size, std::string_view note) {
  if (offset >= kLargestOffset)
    throw proto::BadSpec(location(offset) + ": a stream reads only the first TiB of a shard");
  needed_from_ = offset;
  use({0, offset, size, note});
}

}  // namespace stoker::daemon

#include "daemon/codecs/ffmpeg/framing.hpp"

#include <boost/endian/conversion.hpp>
#include <utility>

#include "daemon/codecs/signature.hpp"

namespace stoker::daemon::ffmpeg {
namespace {

const unsigned char* byte_at(const std::string& header, std::size_t offset) {
  return reinterpret_cast<const unsigned char*>(header.data()) + offset;
}

}  // namespace

std::uint64_t announced_mp4_size(const MediaFile& file) {
  constexpr std::size_t kHeader = 8;
  std::uint64_t needed = 0;
  for (std::int64_t start = 0;;) {
    const std::string header = file.excerpt(start, 2 * kHeader);
    if (header.size() < kHeader) return needed;
    std::uint64_t size = boost::endian::load_big_u32(byte_at(header, 0));
    // The size 1 means that a longer number follows, and 0 that the box takes the rest of the file.
    if (size == 1 && header.size() == 2 * kHeader)
      size = boost::endian::load_big_u64(byte_at(header, kHeader));
    if (size < kHeader || size > INT64_MAX) return needed;
    // Other boxes do not count, since cameras append data that are no box at all. A fragment's data follow
    // it.
    if (matches(header, "????mdat") || matches(header, "????moov")) needed = start + size;
    if (matches(header, "????moof")) needed = start + size + kHeader;
    if (std::cmp_greater(size, file.size - start)) return needed;
    start += static_cast<std::int64_t>(size);
  }
}

std::uint64_t announced_avi_size(const MediaFile& file) {
  constexpr std::int64_t kHeader = 8;
  for (std::int64_t end = 0;;) {
    const std::int64_t start = end + end % 2;
    const std::string header = file.excerpt(start, kHeader);
    // A file that was written to a pipe has no size there.
    if (!matches(header, "RIFF????") || header.ends_with("\xff\xff\xff\xff")) return end;
    end = start + kHeader + boost::endian::load_little_u32(byte_at(header, 4));
  }
}

}  // namespace stoker::daemon::ffmpeg

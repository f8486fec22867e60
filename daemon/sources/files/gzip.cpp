#include "daemon/sources/files/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <new>

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

using proto::BadSpec;
using proto::concat;

bool is_zlib(std::string_view bytes) {
  if (bytes.size() < 2) return false;
  const unsigned header = static_cast<std::uint8_t>(bytes[0]) * 256U + static_cast<std::uint8_t>(bytes[1]);
  // The method is deflate, the window is at most 32 KiB, there is no dictionary, and the check bits fit.
  return (header & 0x8f20U) == 0x0800U && header % 31 == 0;
}

GzipReader::GzipReader(std::string_view compressed, std::string path, NextPiece more)
    : rest_(compressed),
      more_(std::move(more)),
      path_(std::move(path)),
      format_(is_zlib(compressed) ? "zlib" : "gzip"),
      stream_(std::make_unique<z_stream>()) {
  constexpr int kGzipOrZlib = 32;
  if (inflateInit2(stream_.get(), MAX_WBITS + kGzipOrZlib) != Z_OK) throw std::bad_alloc();
}

GzipReader::~GzipReader() { inflateEnd(stream_.get()); }

std::string_view GzipReader::read(std::span<char> buffer) {
  z_stream& stream = *stream_;
  stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
  stream.avail_out = static_cast<uInt>(buffer.size());
  while (!ended_ && stream.avail_out > 0) {
    has_input();
    const std::size_t offered = std::min<std::size_t>(rest_.size(), std::numeric_limits<uInt>::max());
    stream.next_in = reinterpret_cast<const Bytef*>(rest_.data());
    stream.avail_in = static_cast<uInt>(offered);
    const int result = inflate(&stream, Z_NO_FLUSH);
    rest_.remove_prefix(offered - stream.avail_in);
    if (result == Z_STREAM_END) {
      start_next_member();
    } else if (result == Z_MEM_ERROR) {
      throw std::bad_alloc();
    } else if (result == Z_BUF_ERROR) {
      throw BadSpec(concat(path_, " is a ", format_, " file that is cut short: download it again"));
    } else if (result != Z_OK) {
      const std::string_view cause = stream.msg != nullptr ? stream.msg : zError(result);
      throw BadSpec(concat(path_, " is a damaged ", format_, " file (",
                           cause == "incorrect data check" ? "its CRC does not match its data" : cause,
                           "): download it again"));
    }
  }
  return {buffer.data(), buffer.size() - stream.avail_out};
}

bool GzipReader::has_input() {
  if (rest_.empty() && more_) rest_ = more_();
  return !rest_.empty();
}

void GzipReader::start_next_member() {
  while (has_input() && rest_[0] == '\0')
    rest_.remove_prefix(std::min(rest_.find_first_not_of('\0'), rest_.size()));
  ended_ = rest_.empty();
  // If a piece ends within the next member's signature, zlib is left to check that.
  const bool is_undecided = more_ && rest_.size() == 1;
  if (!ended_ && !(format_ == "zlib" ? is_zlib(rest_) : is_gzip(rest_)) && !is_undecided) {
    throw BadSpec(concat(path_, " has ", more_ ? "" : concat(rest_.size(), " "), "stray bytes after its ",
                         format_, " data: download it again"));
  }
  inflateReset(stream_.get());
}

}  // namespace stoker::daemon

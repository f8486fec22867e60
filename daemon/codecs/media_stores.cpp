#include "daemon/codecs/media_stores.hpp"

#include "daemon/cache/directory.hpp"
#include "daemon/codecs/ffmpeg/library.hpp"
#include "daemon/codecs/image/jpeg/seek_index.hpp"
#include "daemon/codecs/video/video_index.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Raise this when the entries' keys or layout change, or the pixels that any file decodes to.
constexpr std::uint64_t kDecodedVersion = 1;

}  // namespace

std::optional<Store> open_seek_indexes(const std::string& source) {
  // A round trip over the network takes longer than a seek index saves.
  if (cache_is_remote()) return std::nullopt;
  return Store({"seek", jpeg::SeekIndex::kVersion, source});
}

std::shared_ptr<MediaStores> open_media_stores(const std::string& source, std::optional<std::uint64_t> cache,
                                               bool decodes, Reporter& reporter) {
  if (cache && !decodes)
    throw proto::BadSpec("cache keeps decoded images, but no op is decode_image: leave it out");
  auto stores = std::make_shared<MediaStores>();
  if (decodes) stores->seek_indexes = open_seek_indexes(source);
  if (!cache) return stores;
  stores->decoded.emplace(Store::Options{std::string(common::kDecodedKind), kDecodedVersion, source, cache});
  if (const auto capacity_problem = stores->decoded->capacity_problem()) {
    reporter.warn(proto::concat("cache cannot have its ", proto::format_bytes(*cache), ": ",
                                *capacity_problem,
                                ". Set STOKER_CACHE_DIR to a writable directory with room"));
  }
  return stores;
}

Store open_video_indexes(const std::string& source) {
  try {
    ffmpeg::library();
  } catch (const ffmpeg::Unavailable& error) {
    throw proto::BadSpec(proto::concat("decode_video needs FFmpeg, but ", error.what()));
  }
  return Store({"video", VideoIndex::kVersion, source});
}

}  // namespace stoker::daemon

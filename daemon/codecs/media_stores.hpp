#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "daemon/cache/store.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// The caches for one dataset's images and videos. None changes a pixel of the result.
struct MediaStores {
  std::optional<Store> seek_indexes;
  std::optional<Store> decoded;
  std::optional<Store> video_indexes;
};

/// Returns the seek indexes of the dataset that `source` names, unless they would save no time.
std::optional<Store> open_seek_indexes(const std::string& source);

/// Opens the stores of the dataset that `source` names. `cache` is the spec's option, and `decodes` says
/// whether any of its ops decodes images. It warns if the cache cannot reach its size. Throws BadSpec.
std::shared_ptr<MediaStores> open_media_stores(const std::string& source, std::optional<std::uint64_t> cache,
                                               bool decodes, Reporter& reporter);

/// Loads FFmpeg, so that forked workers have it, and returns the indexes of the videos of the dataset that
/// `source` names. Throws BadSpec.
Store open_video_indexes(const std::string& source);

}  // namespace stoker::daemon

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "daemon/cache/store.hpp"
#include "daemon/reporter.hpp"

namespace stoker::daemon {

/// What is kept of one dataset's images. Neither store changes a pixel.
struct ImageStores {
  std::optional<Store> seek_indexes;
  std::optional<Store> decoded;
};

/// For the dataset that `source` names. `cache` is the spec's option, and `decodes` whether any of its ops is
/// decode_image. It warns of a cache that cannot be filled. Throws BadSpec.
std::shared_ptr<ImageStores> open_image_stores(const std::string& source, std::optional<std::uint64_t> cache,
                                               bool decodes, Reporter& reporter);

}  // namespace stoker::daemon

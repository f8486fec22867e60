#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/image/kernels.hpp"
#include "daemon/image/pending_image.hpp"

namespace stoker::daemon {

/// Takes sampled rows through a draft's value maps, and stores them in its layout.
class RowWriter {
 public:
  /// `draft` must last until finish. With `final`, nothing reads the result soon, so it may bypass the cache.
  void start(const PendingImage& draft, std::uint8_t* out, bool final);
  /// Stores `count` pixels, the result's from `first` on. They have no padding, or else are quads.
  void write(std::int64_t first, std::int64_t count, const std::uint8_t* pixels, std::int64_t pixel_bytes);
  void finish() const;

 private:
  /// What a run of a chain's value maps makes of each uint8 level, for one channel or for each.
  struct Table {
    const ValueMap* first = nullptr;
    const ValueMap* last = nullptr;
    std::int64_t channels = 1;
    std::vector<std::uint8_t> entries;  ///< 256 x channels.
  };

  void write_planes(std::int64_t first, std::int64_t count, const std::uint8_t* pixels,
                    std::int64_t pixel_bytes);
  void write_interleaved(const std::uint8_t* values, std::int64_t count, std::uint8_t* out);
  /// Takes values through every map. The result lasts until the next call.
  const std::uint8_t* mapped(const std::uint8_t* values, std::int64_t count);
  const Table& find_table();

  const PendingImage* draft_ = nullptr;
  std::uint8_t* out_ = nullptr;
  std::int64_t value_bytes_ = 0;
  bool stream_ = false;
  bool normalizes_ = false;  ///< The only map is a normalisation that the kernels can do.
  kernels::Normalization normalization_;
  const Table* table_ = nullptr;
  std::vector<Table> tables_;
  Scratch packed_;
  std::array<Scratch, 2> stages_;
};

}  // namespace stoker::daemon

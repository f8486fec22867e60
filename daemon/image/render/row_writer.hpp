#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "daemon/codecs/image/raster.hpp"
#include "daemon/image/kernels/bitmap.hpp"
#include "daemon/image/kernels/render_kernels.hpp"
#include "daemon/image/render/render_plan.hpp"

namespace stoker::daemon {

/// Copies `count` values that lie `step` values apart, and leaves no gaps between them.
void copy_strided(const std::uint8_t* values, std::int64_t step, std::int64_t count, std::int64_t value_bytes,
                  std::uint8_t* out);

/// Applies a plan's value maps to rows that have been sampled, and stores them in the plan's layout.
class RowWriter {
 public:
  /// `plan` must last until finish. Set `bypass_cache` if nothing will read the result soon.
  void start(const RenderPlan& plan, std::uint8_t* out, bool bypass_cache);
  /// Makes the result go into a bitmap of its size, whatever the plan's layout. The plan must have no value
  /// maps. Both must last until finish.
  void start(const RenderPlan& plan, const Bitmap& out);
  /// Stores `count` pixels of the result, from pixel `first` on. `pixels` are dense, or else rgba8.
  void write(std::int64_t first, std::int64_t count, const std::uint8_t* pixels, std::int64_t pixel_bytes);
  void finish() const;

 private:
  /// The combined result of a list of value maps, for each uint8 level.
  struct Table {
    std::vector<const ValueMap*> maps;
    std::int64_t channels = 1;
    std::vector<std::uint8_t> entries;  ///< Values of the result's dtype, in the shape (kLevels, channels).
  };

  void write_bitmap(std::int64_t first, std::int64_t count, const std::uint8_t* pixels,
                    std::int64_t pixel_bytes) const;
  void write_planes(std::int64_t first, std::int64_t count, const std::uint8_t* pixels,
                    std::int64_t pixel_bytes);
  void write_interleaved(const std::uint8_t* values, std::int64_t count, std::uint8_t* out);
  /// Applies every map to the values. The result lasts until the next call.
  const std::uint8_t* apply_maps(const std::uint8_t* values, std::int64_t count);
  const Table& find_table();
  void build_table(Table& table);

  const RenderPlan* plan_ = nullptr;
  std::uint8_t* out_ = nullptr;
  const Bitmap* bitmap_ = nullptr;
  std::int64_t value_bytes_ = 0;
  bool stream_ = false;
  bool normalizes_ = false;  ///< Whether the only map is a normalisation that the kernels can do.
  kernels::Normalization normalization_;
  const ValueMap* normalization_source_ = nullptr;  ///< The map whose constants `normalization_` holds.
  const Table* table_ = nullptr;
  std::vector<Table> tables_;
  Scratch packed_;
  std::array<Scratch, 2> stages_;
};

}  // namespace stoker::daemon

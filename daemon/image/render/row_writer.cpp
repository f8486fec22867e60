#include "daemon/image/render/row_writer.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/codecs/image/rgba8.hpp"

namespace stoker::daemon {
namespace {

/// Smaller results are likely to be in the cache still when the consumer reads them.
constexpr std::int64_t kStreamedElements = std::int64_t{1} << 15;

/// Calls `use` with a value of this many bytes, so that copies of that size compile to one move.
template <class Use>
void with_size(std::int64_t bytes, const Use& use) {
  if (bytes == 1) return use(std::uint8_t{});
  if (bytes == 2) return use(std::uint16_t{});
  if (bytes == 4) return use(std::uint32_t{});
  use(std::uint64_t{});
}

/// Writes the table's entry for each of `count` levels. The steps are strides, counted in values.
void look_up_levels(const std::uint8_t* levels, std::int64_t step, std::int64_t count,
                    const std::uint8_t* table, std::int64_t table_step, std::int64_t value_bytes,
                    std::uint8_t* out, std::int64_t out_step) {
  with_size(value_bytes, [=]<class T>(T) {
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(out + i * out_step * sizeof(T), table + levels[i * step] * table_step * sizeof(T),
                  sizeof(T));
    }
  });
}

}  // namespace

void copy_strided(const std::uint8_t* values, std::int64_t step, std::int64_t count, std::int64_t value_bytes,
                  std::uint8_t* out) {
  with_size(value_bytes, [=]<class T>(T) {
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(out + i * sizeof(T), values + i * step * sizeof(T), sizeof(T));
  });
}

void RowWriter::start(const RenderPlan& plan, std::uint8_t* out, bool bypass_cache) {
  plan_ = &plan;
  out_ = out;
  bitmap_ = nullptr;
  value_bytes_ = bytes_of(plan.dtype());
  const bool maps_levels = plan.base.dtype == proto::DType::uint8 && !plan.values.empty();
  const std::int64_t means = plan.values.size() == 1 ? std::ssize(plan.values[0]->mean) : 0;
  normalizes_ = maps_levels && means > 0 && means <= kRgba8Bytes;
  stream_ = normalizes_ && bypass_cache && plan.elements() >= kStreamedElements;
  table_ = maps_levels ? &find_table() : nullptr;
  if (!normalizes_ || normalization_source_ == plan.values[0]) return;
  normalization_source_ = plan.values[0];
  for (std::int64_t i = 0, c = 0; i < kernels::Normalization::kPeriod; ++i, c = c + 1 == means ? 0 : c + 1) {
    normalization_.mean[i] = plan.values[0]->mean[c];
    normalization_.deviation[i] = plan.values[0]->deviation[c];
  }
}

void RowWriter::start(const RenderPlan& plan, const Bitmap& out) {
  start(plan, nullptr, false);
  bitmap_ = &out;
}

void RowWriter::write(std::int64_t first, std::int64_t count, const std::uint8_t* pixels,
                      std::int64_t pixel_bytes) {
  if (bitmap_ != nullptr) return write_bitmap(first, count, pixels, pixel_bytes);
  if (plan_->transposed()) return write_planes(first, count, pixels, pixel_bytes);
  const std::int64_t channels = plan_->base.channels;
  std::uint8_t* out = out_ + first * channels * value_bytes_;
  if (pixel_bytes != channels * bytes_of(plan_->base.dtype)) {
    if (plan_->values.empty()) return pack_rgba8(pixels, count, 0, channels, out);
    std::uint8_t* packed = packed_.room(count * channels);
    pack_rgba8(pixels, count, 0, channels, packed);
    pixels = packed;
  }
  write_interleaved(pixels, count * channels, out);
}

void RowWriter::finish() const {
  if (stream_) kernels::finish_streaming();
}

void RowWriter::write_bitmap(std::int64_t first, std::int64_t count, const std::uint8_t* pixels,
                             std::int64_t pixel_bytes) const {
  const Bitmap& out = *bitmap_;
  for (std::int64_t y = first / out.width; count > 0;
       ++y, count -= out.width, pixels += out.width * pixel_bytes) {
    if (pixel_bytes == out.pixel_bytes()) {
      std::copy_n(pixels, out.used_bytes(), out.row(y));
    } else if (out.bands == 1) {
      pack_rgba8(pixels, out.width, 0, 1, out.row(y));
    } else {
      widen_to_rgba8(pixels, pixel_bytes, out.bands, out.width, out.row(y));
    }
  }
}

void RowWriter::write_planes(std::int64_t first, std::int64_t count, const std::uint8_t* pixels,
                             std::int64_t pixel_bytes) {
  const std::int64_t channels = plan_->base.channels;
  const bool rgba8 = plan_->base.dtype == proto::DType::uint8 && pixel_bytes == kRgba8Bytes;
  if (table_ == nullptr) pixels = apply_maps(pixels, count * channels);
  for (std::int64_t c = 0; c < channels; ++c) {
    std::uint8_t* out = out_ + (c * plan_->plane_stride() + first) * value_bytes_;
    if (rgba8 && normalizes_) {
      kernels::normalize_plane(pixels, count, c, normalization_, stream_, reinterpret_cast<float*>(out));
    } else if (table_ != nullptr) {
      const std::uint8_t* entries = &table_->entries[c % table_->channels * value_bytes_];
      look_up_levels(pixels + c, pixel_bytes, count, entries, table_->channels, value_bytes_, out, 1);
    } else if (rgba8) {
      pack_rgba8(pixels, count, c, 1, out);
    } else {
      copy_strided(pixels + c * value_bytes_, channels, count, value_bytes_, out);
    }
  }
}

void RowWriter::write_interleaved(const std::uint8_t* values, std::int64_t count, std::uint8_t* out) {
  if (normalizes_) {
    kernels::normalize_interleaved(values, count, normalization_, stream_, reinterpret_cast<float*>(out));
  } else if (table_ != nullptr) {
    const std::int64_t step = table_->channels;
    for (std::int64_t c = 0; c < step; ++c) {
      const std::int64_t offset = c * value_bytes_;
      look_up_levels(values + c, step, count / step, &table_->entries[offset], step, value_bytes_,
                     out + offset, step);
    }
  } else if (plan_->values.size() == 1) {
    plan_->values[0]->apply(values, plan_->base.dtype, out, count);
  } else {
    std::memcpy(out, apply_maps(values, count), count * value_bytes_);
  }
}

const std::uint8_t* RowWriter::apply_maps(const std::uint8_t* values, std::int64_t count) {
  proto::DType dtype = plan_->base.dtype;
  for (std::size_t i = 0; i < plan_->values.size(); ++i) {
    const ValueMap& map = *plan_->values[i];
    std::uint8_t* next = stages_[i % 2].room(count * bytes_of(map.to));
    map.apply(values, dtype, next, count);
    values = next;
    dtype = map.to;
  }
  return values;
}

const RowWriter::Table& RowWriter::find_table() {
  const std::vector<const ValueMap*>& maps = plan_->values;
  for (const Table& table : tables_) {
    if (table.maps == maps) return table;
  }
  build_table(tables_.emplace_back());
  return tables_.back();
}

void RowWriter::build_table(Table& table) {
  table.maps = plan_->values;
  table.channels = 1;
  for (const ValueMap* map : plan_->values) table.channels = std::max(table.channels, map->channels());
  const std::int64_t count = kLevels * table.channels;
  std::uint8_t* levels = packed_.room(count);
  for (std::int64_t level = 0; level < kLevels; ++level)
    std::fill_n(levels + level * table.channels, table.channels, static_cast<std::uint8_t>(level));
  const std::uint8_t* entries = apply_maps(levels, count);
  table.entries.assign(entries, entries + count * value_bytes_);
}

}  // namespace stoker::daemon

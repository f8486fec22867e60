#include "daemon/image/row_writer.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/codecs/image/rgba8.hpp"

namespace stoker::daemon {
namespace {

constexpr std::int64_t kLevels = 256;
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

/// Steps are counted in values.
void look_up(const std::uint8_t* levels, std::int64_t step, std::int64_t count, const std::uint8_t* table,
             std::int64_t table_step, std::int64_t value_bytes, std::uint8_t* out, std::int64_t out_step) {
  with_size(value_bytes, [=]<class T>(T) {
    for (std::int64_t i = 0; i < count; ++i) {
      std::memcpy(out + i * out_step * sizeof(T), table + levels[i * step] * table_step * sizeof(T),
                  sizeof(T));
    }
  });
}

void copy_every(const std::uint8_t* values, std::int64_t step, std::int64_t count, std::int64_t value_bytes,
                std::uint8_t* out) {
  with_size(value_bytes, [=]<class T>(T) {
    for (std::int64_t i = 0; i < count; ++i)
      std::memcpy(out + i * sizeof(T), values + i * step * sizeof(T), sizeof(T));
  });
}

}  // namespace

void RowWriter::start(const PendingImage& draft, std::uint8_t* out, bool final) {
  draft_ = &draft;
  out_ = out;
  value_bytes_ = bytes_of(draft.dtype());
  const bool maps_levels = draft.base.dtype == proto::DType::uint8 && !draft.values.empty();
  const std::int64_t means = draft.values.size() == 1 ? std::ssize(draft.values[0]->mean) : 0;
  normalizes_ = maps_levels && means > 0 && means <= kRgba8Bytes;
  stream_ = normalizes_ && final && draft.elements() >= kStreamedElements;
  table_ = maps_levels ? &find_table() : nullptr;
  if (!normalizes_) return;
  for (std::int64_t i = 0, c = 0; i < kernels::Normalization::kPeriod; ++i, c = c + 1 == means ? 0 : c + 1) {
    normalization_.mean[i] = draft.values[0]->mean[c];
    normalization_.deviation[i] = draft.values[0]->deviation[c];
  }
}

void RowWriter::write(std::int64_t first, std::int64_t count, const std::uint8_t* pixels,
                      std::int64_t pixel_bytes) {
  if (draft_->transposed()) return write_planes(first, count, pixels, pixel_bytes);
  const std::int64_t channels = draft_->base.channels;
  std::uint8_t* out = out_ + first * channels * value_bytes_;
  if (pixel_bytes != channels * bytes_of(draft_->base.dtype)) {
    if (draft_->values.empty()) return pack_rgba8(pixels, count, 0, channels, out);
    std::uint8_t* packed = packed_.room(count * channels);
    pack_rgba8(pixels, count, 0, channels, packed);
    pixels = packed;
  }
  write_interleaved(pixels, count * channels, out);
}

void RowWriter::finish() const {
  if (stream_) kernels::finish_streaming();
}

void RowWriter::write_planes(std::int64_t first, std::int64_t count, const std::uint8_t* pixels,
                             std::int64_t pixel_bytes) {
  const std::int64_t channels = draft_->base.channels;
  const bool quads = draft_->base.dtype == proto::DType::uint8 && pixel_bytes == kRgba8Bytes;
  if (table_ == nullptr) pixels = mapped(pixels, count * channels);
  for (std::int64_t c = 0; c < channels; ++c) {
    std::uint8_t* out = out_ + (c * draft_->x.size() * draft_->y.size() + first) * value_bytes_;
    if (quads && normalizes_) {
      kernels::normalize_plane(pixels, count, c, normalization_, stream_, reinterpret_cast<float*>(out));
    } else if (table_ != nullptr) {
      const std::uint8_t* entries = &table_->entries[c % table_->channels * value_bytes_];
      look_up(pixels + c, pixel_bytes, count, entries, table_->channels, value_bytes_, out, 1);
    } else if (quads) {
      pack_rgba8(pixels, count, c, 1, out);
    } else {
      copy_every(pixels + c * value_bytes_, channels, count, value_bytes_, out);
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
      look_up(values + c, step, count / step, &table_->entries[offset], step, value_bytes_, out + offset,
              step);
    }
  } else if (draft_->values.size() == 1) {
    draft_->values[0]->apply(values, draft_->base.dtype, out, count);
  } else {
    std::memcpy(out, mapped(values, count), count * value_bytes_);
  }
}

const std::uint8_t* RowWriter::mapped(const std::uint8_t* values, std::int64_t count) {
  proto::DType dtype = draft_->base.dtype;
  for (std::size_t i = 0; i < draft_->values.size(); ++i) {
    const ValueMap& map = *draft_->values[i];
    std::uint8_t* next = stages_[i % 2].room(count * bytes_of(map.to));
    map.apply(values, dtype, next, count);
    values = next;
    dtype = map.to;
  }
  return values;
}

const RowWriter::Table& RowWriter::find_table() {
  const std::vector<const ValueMap*>& maps = draft_->values;
  for (const Table& table : tables_) {
    if (table.first == maps.front() && table.last == maps.back()) return table;
  }
  std::int64_t channels = 1;
  for (const ValueMap* map : maps) channels = std::max(channels, std::ssize(map->mean));
  std::vector<std::uint8_t> levels(kLevels * channels);
  for (std::int64_t i = 0; i < std::ssize(levels); ++i) levels[i] = static_cast<std::uint8_t>(i / channels);
  const std::uint8_t* entries = mapped(levels.data(), std::ssize(levels));
  tables_.push_back({maps.front(), maps.back(), channels, {entries, entries + levels.size() * value_bytes_}});
  return tables_.back();
}

}  // namespace stoker::daemon

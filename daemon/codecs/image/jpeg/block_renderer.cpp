#include "daemon/codecs/image/jpeg/block_renderer.hpp"

#include <algorithm>
#include <utility>

namespace stoker::daemon::jpeg {

Raster BlockRenderer::start(const Frame& frame, const Kernels& kernels, const Rect& window,
                            std::int64_t shrink, Scratch& scratch) {
  frame_ = &frame;
  kernels_ = &kernels;
  window_ = window;
  shrink_ = shrink;
  next_ = window.top;
  out_of_range_ = false;
  find_mcus();
  lay_out_planes();
  // Rows are padded to whole cache lines. A row may write past its end, because the next row overwrites that.
  row_bytes_ = divide_up(window.width, 2 * kSide) * 2 * kSide * kRgba8Bytes;
  out_ = scratch.room(row_bytes_ * window.height + Kernels::kOverrun * kRgba8Bytes);
  return {out_, row_bytes_, kRgba8Bytes};
}

void BlockRenderer::find_mcus() {
  const auto cover = [this](std::int64_t first, std::int64_t count, std::int64_t mcu, std::int64_t size) {
    // Upsampled chroma is blended with that of the next pixel, so it needs a margin.
    const std::int64_t margin = shrink_ == 1 && mcu > kSide ? 1 : 0;
    const std::int64_t begin = std::max<std::int64_t>(first * shrink_ - margin, 0) / mcu;
    return std::pair(begin, divide_up(std::min((first + count) * shrink_ + margin, size), mcu) - begin);
  };
  const auto [left, width] = cover(window_.left, window_.width, frame_->mcu_width(), frame_->width);
  const auto [top, height] = cover(window_.top, window_.height, frame_->mcu_height(), frame_->height);
  mcus_ = {left, top, width, height};
}

void BlockRenderer::lay_out_planes() {
  const Component& luma = frame_->components[0];
  // Every row starts a cache line, so that a vector rarely spans two.
  const std::int64_t widest =
      (divide_up(mcus_.width * frame_->mcu_width(), Kernels::kOverrun) + 2) * Kernels::kOverrun;
  const std::int64_t samples = 2 * luma.down * kSide * widest;
  auto* const all = memory_.room<std::int16_t>(frame_->count * (samples + widest) + widest);
  spare_ = all + frame_->count * (samples + widest);
  const std::int64_t mcu_blocks = frame_->mcu_blocks();
  for (std::int64_t c = 0, first_block = 0; c < frame_->count; ++c) {
    const Component& component = frame_->components[c];
    Plane& plane = planes_[c];
    plane.blocks = mcus_.width * component.across;
    plane.stride = widest;
    plane.down = component.down;
    plane.dc_only = shrink_ == kSide && component.across == luma.across;
    plane.block_row_step = component.across * kBlockValues;
    plane.samples = all + c * (samples + widest);
    plane.resampled = plane.samples + samples;
    plane.offsets.clear();
    for (std::int64_t mcu = 0; mcu < mcus_.width; ++mcu) {
      for (std::int64_t x = 0; x < component.across; ++x)
        plane.offsets.push_back(
            static_cast<std::int32_t>((mcu * mcu_blocks + first_block + x) * kBlockValues));
    }
    plane.offsets.insert(plane.offsets.end(), Kernels::kOverrun / kSide, std::int32_t{plane.offsets.back()});
    first_block += component.across * component.down;
  }
}

void BlockRenderer::render_row(std::int64_t mcu_row, const std::int16_t* blocks) {
  blocks_ = blocks;
  for (std::int64_t c = 0; c < frame_->count; ++c) {
    const Plane& plane = planes_[c];
    for (std::int64_t y = 0; y < plane.down && !plane.dc_only; ++y) {
      out_of_range_ |= kernels_->inverse_dct(blocks + y * plane.block_row_step, plane.offsets.data(),
                                             plane.blocks, frame_->components[c],
                                             plane.row((mcu_row * plane.down + y) * kSide), plane.stride);
    }
  }
  const bool waits_for_chroma = shrink_ == 1 && planes_[0].down == 2 && mcu_row + 1 < frame_->rows();
  const std::int64_t ready = (mcu_row + 1) * frame_->mcu_height() / shrink_ - (waits_for_chroma ? 1 : 0);
  const std::int64_t x = window_.left - mcus_.left * frame_->mcu_width() / shrink_;
  for (; next_ < std::min(ready, window_.top + window_.height); ++next_) {
    std::array<const std::int16_t*, kMaxComponents> rows{};
    for (std::int64_t c = 0; c < frame_->count; ++c) rows[c] = samples_for(c, next_) + x;
    kernels_->to_rgba(rows[0], rows[1], rows[2], window_.width, out_ + (next_ - window_.top) * row_bytes_);
  }
}

const std::int16_t* BlockRenderer::samples_for(std::int64_t component, std::int64_t y) {
  const Plane& plane = planes_[component];
  const bool half_wide = plane.blocks < planes_[0].blocks;
  const bool half_high = plane.down < planes_[0].down;
  if (plane.dc_only) {
    const std::int16_t* blocks = blocks_ + y % plane.down * plane.block_row_step;
    const int quantiser = frame_->components[component].quantisers[0];
    for (std::int64_t x = 0; x < plane.blocks; ++x) {
      // A block's mean is an eighth of its first coefficient.
      const std::int64_t mean = (std::int64_t{blocks[plane.offsets[x]]} * quantiser + 4) >> 3;
      plane.resampled[x] = static_cast<std::int16_t>(std::clamp<std::int64_t>(mean, -128, 127));
    }
  } else if (shrink_ > 1) {
    const std::int64_t across = half_wide ? shrink_ / 2 : shrink_;
    const std::int64_t down = half_high ? shrink_ / 2 : shrink_;
    kernels_->shrink(plane.row(y * down), plane.stride, across, down, plane.blocks * kSide / across, spare_,
                     plane.resampled);
  } else if (half_wide) {
    // The samples at the image's edges are repeated, whatever the rest of their blocks holds.
    const std::int64_t count =
        std::min(plane.blocks * kSide, divide_up(frame_->width, 2) - mcus_.left * kSide);
    const std::int64_t far =
        std::clamp<std::int64_t>(y / 2 + (y % 2 == 0 ? -1 : 1), 0, (frame_->height - 1) / 2);
    kernels_->upsample(plane.row(half_high ? y / 2 : y), half_high ? plane.row(far) : nullptr, count, spare_,
                       plane.resampled);
  } else {
    return plane.row(y);
  }
  return plane.resampled;
}

}  // namespace stoker::daemon::jpeg

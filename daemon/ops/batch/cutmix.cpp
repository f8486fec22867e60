#include <algorithm>
#include <cmath>

#include "common/errors.hpp"
#include "daemon/ops/batch/mixing.hpp"
#include "daemon/pipeline/distributions.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// A batch of images as planes. Each plane has all of its pixels' channels, or one channel of a CHW image.
struct Planes {
  std::int64_t per_row = 1;
  Size size;
  std::int64_t pixel_bytes = 0;
};

Planes planes_of(const BatchField& images, const std::string& name) {
  const std::span<const std::int64_t> dims = images.shape.dims().subspan(1);
  if (dims.size() < 2 || images.shape.elements() == 0) {
    throw common::BadSample(proto::concat("cutmix takes images, but the samples of \"", name,
                                          "\" have the shape ", to_string(proto::Shape(dims))));
  }
  // Where no op has said which axis has the channels, it is the shorter of the two that could.
  const bool channels_last =
      dims.size() > 2 && !images.channels_first.value_or(dims[dims.size() - 3] <= dims.back());
  const std::size_t height_axis = dims.size() - (channels_last ? 3 : 2);
  return {static_cast<std::int64_t>(proto::Shape(dims.first(height_axis)).elements()),
          {dims[height_axis], dims[height_axis + 1]},
          (channels_last ? dims.back() : 1) * bytes_of(images.dtype)};
}

/// Draws a window around a random pixel. The window leaves `share` of the image uncovered, or more if the
/// image's edges clip it.
Rect draw_pasted_window(Size size, double share, common::Draws& draws) {
  const auto draw_interval = [&](std::int64_t length) {
    const auto middle = static_cast<std::int64_t>(draws.below(length));
    const auto reach = static_cast<std::int64_t>(std::sqrt(1 - share) / 2 * static_cast<double>(length));
    const std::int64_t first = std::max<std::int64_t>(middle - reach, 0);
    return Interval{first, std::min(middle + reach, length) - first};
  };
  const Interval x = draw_interval(size.width);
  const Interval y = draw_interval(size.height);
  return {x.first, y.first, x.count, y.count};
}

void paste_from_row_before(const BatchField& images, const Planes& planes, const Rect& window) {
  const std::int64_t line_bytes = planes.size.width * planes.pixel_bytes;
  const std::int64_t row_bytes = planes.per_row * planes.size.height * line_bytes;
  const std::int64_t rows = images.shape[0];
  // The last row's window is swapped with that of each other row in turn, which moves them all down by one.
  std::byte* const last = images.data + (rows - 1) * row_bytes;
  for (std::byte* row = images.data; row != last; row += row_bytes) {
    for (std::int64_t plane = 0; plane < planes.per_row; ++plane) {
      for (std::int64_t y = window.top; y < window.top + window.height; ++y) {
        const std::int64_t start =
            (plane * planes.size.height + y) * line_bytes + window.left * planes.pixel_bytes;
        std::swap_ranges(row + start, row + start + window.width * planes.pixel_bytes, last + start);
      }
    }
  }
}

BatchOp compile_cutmix(const proto::Arguments& arguments, BatchSignature& signature) {
  return [mixing = read_mixing(arguments, signature)](const BatchFields& batch, common::Draws& draws) {
    const BatchField& images = batch.at(mixing.image);
    const Planes planes = planes_of(images, mixing.image);
    const Rect window = draw_pasted_window(planes.size, draw_beta(draws, mixing.alpha), draws);
    paste_from_row_before(images, planes, window);
    const auto pasted = static_cast<double>(window.width * window.height);
    blend_rows(batch.at(mixing.label),
               1 - pasted / static_cast<double>(planes.size.width * planes.size.height));
  };
}

}  // namespace

OpDefinition define_cutmix() {
  return {
      .schema =
          {"cutmix",
           "Pastes a rectangle into each image of a batch from the one before it, and blends their labels.",
           mixing_parameters()},
      .compile_batch = compile_cutmix};
}

}  // namespace stoker::daemon

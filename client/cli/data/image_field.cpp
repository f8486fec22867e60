#include "client/cli/data/image_field.hpp"

#include <algorithm>
#include <cmath>

namespace stoker::cli {
namespace {

using proto::OpTraits;

/// Images are enlarged or reduced by a whole factor, to bring their longer side between these.
constexpr std::int64_t kSmallestTile = 64;
constexpr std::int64_t kLargestTile = 384;
/// A strip has up to this many of a clip's frames, which are smaller than images and have a gap between them.
constexpr std::int64_t kMostDrawnFrames = 16;
constexpr std::int64_t kLargestFrame = 160;
constexpr std::int64_t kFrameGap = 2;
/// An array with a shorter side is taken for an image only if its ops or its name say that it is one.
constexpr std::int64_t kMinGuessedSide = 8;
constexpr Rgb kNotANumber{255, 0, 255};

bool any_has(std::span<const DescribedOp> ops, bool OpTraits::*trait) {
  return std::ranges::any_of(ops, [&](const DescribedOp& op) { return op.traits.*trait; });
}

bool mentions(const std::string& name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

/// Returns the last effect that an op has on the layout.
proto::LayoutEffect layout_after(std::span<const DescribedOp> ops) {
  proto::LayoutEffect layout = proto::LayoutEffect::unchanged;
  for (const DescribedOp& op : ops) {
    if (op.traits.layout != proto::LayoutEffect::unchanged) layout = op.traits.layout;
  }
  return layout;
}

/// Returns whether the channels come first, or nothing if the ops do not say.
/// Ops assume HWC after a reshape. This returns nothing there, so that the shape can decide.
std::optional<bool> is_planar(proto::LayoutEffect layout) {
  if (layout == proto::LayoutEffect::unchanged || layout == proto::LayoutEffect::reshaped)
    return std::nullopt;
  return layout != proto::LayoutEffect::hwc;
}

/// Returns a channel's number from a list that has one for all channels, or one for each.
double for_channel(const std::vector<double>& numbers, std::size_t channel) {
  return numbers.at(std::min(channel, numbers.size() - 1));
}

/// Returns black for 0, white for 255, which usually means "ignore", and hues far apart for neighbours.
Rgb class_colour(double label) {
  if (label == 0) return {0, 0, 0};
  if (label == 255) return {255, 255, 255};
  return distinct_colour(std::abs(label - 1));
}

}  // namespace

std::optional<ImageField> ImageField::find(const client::BatchData& batch, std::size_t field,
                                           std::span<const DescribedOp> ops, std::size_t rows) {
  const auto& [name, type] = batch.queue->fields[field];
  const bool stacked = type.kind == proto::FieldKind::tensor;
  if ((!stacked && type.kind != proto::FieldKind::ragged) || type.sequence ||
      any_has(ops, &OpTraits::decodes_audio))
    return std::nullopt;
  const auto follows_as_mask = [](const DescribedOp& op) {
    return op.traits.annotation == proto::Annotation::mask;
  };
  const bool is_mask = std::ranges::any_of(ops, follows_as_mask);
  if (!is_mask && any_has(ops, &OpTraits::follows_field)) return std::nullopt;
  const bool masklike = is_mask || mentions(name, {"mask", "seg"});
  const bool declared =
      masklike || mentions(name, {"image", "img"}) || any_has(ops, &OpTraits::treats_as_image);
  if (!declared && any_has(ops, &OpTraits::pads_sequences)) return std::nullopt;

  ImageField found;
  const std::vector<TensorValues> parts = parts_of(batch, field);
  const proto::LayoutEffect layout = layout_after(ops);
  found.clips_ = any_has(ops, &OpTraits::decodes_video) && layout != proto::LayoutEffect::reshaped;
  std::int64_t longest = 1;
  for (std::size_t row = 0; row < rows; ++row) {
    const TensorValues values = stacked ? parts.at(0).row(row) : parts.at(row);
    const auto image = found.clips_ ? as_clip(values, layout) : as_image(values, is_planar(layout), declared);
    if (!image) return std::nullopt;
    found.images_.push_back(*image);
    longest = std::max({longest, image->height, image->width});
  }
  found.zoom_ = (kSmallestTile + longest - 1) / longest;
  found.decoded_ = any_has(ops, &OpTraits::decodes_images);
  found.invert_rescaling(ops);
  found.choose_levels(masklike);
  return found;
}

std::optional<ImageField::Image> ImageField::as_image(const TensorValues& values, std::optional<bool> planar,
                                                      bool declared) {
  const proto::Shape& shape = values.shape;
  if (shape.rank() != 2 && shape.rank() != 3) return std::nullopt;
  Image image{values, shape[0], shape[1], 1};
  if (shape.rank() == 3) {
    image.planar = planar.value_or(shape[2] > 4 && shape[0] < shape[2]);
    image = image.planar ? Image{values, shape[1], shape[2], shape[0], true}
                         : Image{values, shape[0], shape[1], shape[2], false};
  }
  const bool plausible = std::min(image.height, image.width) >= kMinGuessedSide && image.channels <= 4;
  return image.channels > 0 && (declared || plausible) ? std::optional(image) : std::nullopt;
}

std::optional<ImageField::Image> ImageField::as_clip(const TensorValues& values, proto::LayoutEffect layout) {
  const proto::Shape& shape = values.shape;
  if (shape.rank() != 4) return std::nullopt;
  if (layout == proto::LayoutEffect::cthw)
    return Image{values, shape[2], shape[3], shape[0], true, shape[1], true};
  if (layout == proto::LayoutEffect::chw) return Image{values, shape[2], shape[3], shape[1], true, shape[0]};
  return Image{values, shape[1], shape[2], shape[3], false, shape[0]};
}

void ImageField::invert_rescaling(std::span<const DescribedOp> ops) {
  for (const DescribedOp& op : ops) {
    if (op.traits.inverse_scale.empty()) continue;
    undone_ += (undone_.empty() ? "" : " and ") + op.options["op"].text().value_or("");
    for (std::size_t channel = 0; channel < inverses_.size(); ++channel) {
      const double scale = for_channel(op.traits.inverse_scale, channel);
      const double offset = for_channel(op.traits.inverse_offset, channel);
      Inverse& earlier = inverses_[channel];
      earlier = {earlier.scale * scale, earlier.scale * offset + earlier.offset};
    }
  }
}

void ImageField::choose_levels(bool masklike) {
  Statistics all;
  bool labels = undone_.empty();
  bool bytes = undone_.empty();
  for (const Image& image : images_) {
    labels = labels && image.channels == 1 && image.values.integers();
    bytes = bytes && image.values.dtype == proto::DType::uint8;
    for (std::int64_t channel = 0; channel < std::min<std::int64_t>(image.channels, 4); ++channel) {
      for (std::int64_t y = 0; y < image.frames * image.height; ++y) {
        for (std::int64_t x = 0; x < image.width; ++x) all.add(restored(image, y, x, channel));
      }
    }
  }
  mask_ = labels && masklike && all.high <= 255;
  if (mask_ || bytes || all.finite == 0) return;
  // The range has a margin, since rounding and a bicubic filter overshoot a little.
  const auto within = [&](double white) { return all.low >= -white / 8 && all.high <= white * 9 / 8; };
  if (within(1)) {
    white_ = 1;
  } else if (!within(255) || all.high < 64) {
    stretched_ = true;
    black_ = all.low;
    white_ = all.high > all.low ? all.high : all.low + std::max(1.0, std::abs(all.low));
  }
}

double ImageField::restored(const Image& image, std::int64_t y, std::int64_t x, std::int64_t channel) const {
  const std::int64_t pixel = y * image.width + x;
  const std::int64_t plane = image.height * image.width * (image.planes_span_frames ? image.frames : 1);
  const std::int64_t index = image.planar ? (pixel / plane * image.channels + channel) * plane + pixel % plane
                                          : pixel * image.channels + channel;
  const Inverse& inverse = inverses_[static_cast<std::size_t>(channel)];
  return image.values[static_cast<std::uint64_t>(index)] * inverse.scale + inverse.offset;
}

Rgb ImageField::colour(const Image& image, std::int64_t y, std::int64_t x) const {
  if (mask_) return class_colour(restored(image, y, x, 0));
  const auto level = [&](std::int64_t channel) {
    return std::clamp((restored(image, y, x, channel) - black_) / (white_ - black_), 0.0, 1.0);
  };
  const bool has_alpha = !stretched_ && (image.channels == 4 || (image.channels == 2 && decoded_));
  const double alpha = has_alpha ? level(image.channels - 1) : 1;
  const std::int64_t square = std::max<std::int64_t>(std::max(image.height, image.width) / 12, 1);
  const double checkerboard = (y / square + x / square) % 2 == 0 ? 1 : 0.8;
  Rgb rgb{};
  for (std::size_t channel = 0; channel < rgb.size(); ++channel) {
    const double mixed = alpha * level(image.channels < 3 ? 0 : static_cast<std::int64_t>(channel)) +
                         (1 - alpha) * checkerboard;
    if (std::isnan(mixed)) return kNotANumber;
    rgb[channel] = static_cast<std::uint8_t>(std::lround(mixed * 255));
  }
  return rgb;
}

std::int64_t ImageField::shrink_of(std::size_t row) const {
  return (std::max<std::int64_t>({images_.at(row).height, images_.at(row).width, 1}) - 1) /
             (clips_ ? kLargestFrame : kLargestTile) +
         1;
}

Picture ImageField::draw(std::size_t row) const {
  const std::int64_t frames = images_.at(row).frames;
  const std::int64_t count = std::min(frames, kMostDrawnFrames);
  Picture strip(0, 0);
  for (std::int64_t index = 0; index < count; ++index) {
    const Picture frame = draw_frame(row, index * (frames - 1) / std::max<std::int64_t>(count - 1, 1));
    if (index == 0) strip = Picture(frame.height, count * (frame.width + kFrameGap) - kFrameGap);
    strip.paste(frame, 0, index * (frame.width + kFrameGap));
  }
  return strip;
}

Picture ImageField::draw_frame(std::size_t row, std::int64_t frame) const {
  const Image& image = images_.at(row);
  const std::int64_t shrink = shrink_of(row);
  const auto scaled = [&](std::int64_t side) { return (side * zoom_ + shrink - 1) / shrink; };
  // A blend of two classes' colours would look like a third.
  const std::int64_t box = mask_ ? 1 : shrink;
  Picture picture(scaled(image.height), scaled(image.width));
  for (std::int64_t y = 0; y < picture.height; ++y) {
    for (std::int64_t x = 0; x < picture.width; ++x) {
      const std::int64_t top = y * shrink / zoom_;
      const std::int64_t left = x * shrink / zoom_;
      const std::int64_t width = std::min(box, image.width - left);
      const std::int64_t count = std::min(box, image.height - top) * width;
      std::array<std::int64_t, 3> sums{};
      for (std::int64_t index = 0; index < count; ++index) {
        const Rgb rgb = colour(image, frame * image.height + top + index / width, left + index % width);
        for (std::size_t channel = 0; channel < rgb.size(); ++channel) sums[channel] += rgb[channel];
      }
      std::ranges::transform(sums, picture.at(y, x).begin(), [&](std::int64_t sum) {
        return static_cast<std::uint8_t>((sum + count / 2) / count);
      });
    }
  }
  return picture;
}

std::string ImageField::caption() const {
  if (mask_) return "with a colour for each value";
  std::string undone = undone_.empty() ? "" : "with " + undone_ + " undone";
  if (clips_) undone = "as a strip of frames" + (undone.empty() ? "" : ", " + undone);
  if (!stretched_) return undone;
  return proto::concat(undone, undone.empty() ? "" : ", ", "from black at ", number_text(black_),
                       " to white at ", number_text(white_));
}

}  // namespace stoker::cli

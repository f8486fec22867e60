#include "daemon/ops/annotation/coordinates.hpp"

#include <algorithm>
#include <cmath>

#include "common/errors.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using common::BadSample;
using proto::concat;

constexpr std::int64_t kBoxValues = 4;

/// Holds a sample's numbers while an op works on them, and rounds the result to float32.
class Coordinates {
 public:
  std::vector<double>& read(const common::TensorView& given) {
    read_as_doubles(given, values_);
    return values_;
  }

  /// Replaces the sample with a tensor of that shape, which takes its values from the front of the numbers.
  void replace(SampleBuilder& sample, const proto::Shape& shape) {
    rounded_.resize(shape.elements());
    std::transform(values_.begin(), values_.begin() + std::ssize(rounded_), rounded_.begin(),
                   [](double value) { return static_cast<float>(value); });
    sample.start({proto::DType::float32, shape, reinterpret_cast<const std::byte*>(rounded_.data())});
  }

 private:
  std::vector<double> values_;
  std::vector<float> rounded_;
};

/// Mirrored padding shows the objects again, where no coordinates would point at them.
void refuse_mirrored_padding(const GeometryLog& log) {
  for (const GeometryStep& step : log.steps) {
    if (step.outside == PaddingMode::reflect || step.outside == PaddingMode::symmetric)
      throw BadSample(
          "follow: boxes and keypoints cannot follow padding that mirrors the image: choose the padding_mode "
          "\"constant\" or \"edge\"");
  }
}

bool has_area(const Box& box) {
  return box.bottom_right.x > box.top_left.x && box.bottom_right.y > box.top_left.y;
}

Box clipped(const Box& box, Size size) {
  const auto clip = [&](Point p) {
    return Point{std::clamp(p.x, 0.0, static_cast<double>(size.width)),
                 std::clamp(p.y, 0.0, static_cast<double>(size.height))};
  };
  return {clip(box.top_left), clip(box.bottom_right)};
}

void check_box(const Box& box, std::int64_t index, const GeometryLog& log, const std::string& leader) {
  const auto [left, top] = box.top_left;
  const auto [right, bottom] = box.bottom_right;
  const auto described = [&] {
    return concat("follow: box ", index, " is (", left, ", ", top, ", ", right, ", ", bottom, "), ");
  };
  if (!std::isfinite(left + top + right + bottom) || right < left || bottom < top)
    throw BadSample(described() + "but a box must be x0, y0, x1, y1, with its top left corner first");
  const std::optional<Size> size = log.first_size();
  if (size && has_area(box) && !has_area(clipped(box, *size))) {
    throw BadSample(concat(described(), "which lies outside \"", leader, "\", whose width is ", size->width,
                           " and height ", size->height,
                           ": were the boxes drawn on an image of another size or orientation?"));
  }
}

/// Returns the box after the steps, or nothing once no part of it is left in the image.
std::optional<Box> moved_box(Box box, const GeometryLog& log) {
  if (const auto size = log.first_size()) box = clipped(box, *size);
  for (const GeometryStep& step : log.steps) {
    if (!has_area(box)) break;
    box = clipped(step.map(box), step.to);
  }
  return has_area(box) ? std::optional(box) : std::nullopt;
}

using FlipPairs = std::vector<std::pair<std::int64_t, std::int64_t>>;

FlipPairs read_flip_pairs(const proto::Arguments& arguments) {
  FlipPairs pairs;
  if (!arguments.has("flip_pairs")) return pairs;
  std::set<std::int64_t> seen;
  for (const proto::Document& pair :
       arguments["flip_pairs"].list().value_or(std::vector<proto::Document>(1))) {
    const std::vector<proto::Document> ends = pair.list().value_or(std::vector<proto::Document>());
    const auto is_new_index = [&](const proto::Document& end) {
      return end.integer().value_or(-1) >= 0 && seen.insert(*end.integer()).second;
    };
    if (ends.size() != 2 || !std::ranges::all_of(ends, is_new_index))
      arguments.refuse("flip_pairs", "a list of pairs of keypoints' indices, with none of them twice");
    pairs.emplace_back(ends[0].integer().value(), ends[1].integer().value());
  }
  return pairs;
}

/// Returns whether a crop or a warp has left the moved point outside. A flip can put a keypoint up to a pixel
/// before the first one, where it still counts as inside.
bool cuts_off(const GeometryStep& step, Point point) {
  const bool crops = step.warp || (step.map.xx == 1 && step.map.yy == 1 && step.from != step.to);
  return crops && (point.x <= -1 || point.y <= -1 || point.x >= static_cast<double>(step.to.width) ||
                   point.y >= static_cast<double>(step.to.height));
}

/// Moves one keypoint, which is x, y and perhaps its visibility.
void move_keypoint(std::span<double> values, const GeometryLog& log) {
  const bool has_visibility = values.size() == 3;
  Point point{values[0], values[1]};
  bool visible = !has_visibility || values[2] != 0;
  for (const GeometryStep& step : log.steps) {
    point = step.map(point);
    if (has_visibility && cuts_off(step, point)) visible = false;
    // torchvision flips a keypoint as the index of a pixel, and otherwise treats it as a position.
    if (step.flips_across()) point.x -= 1;
    if (step.flips_down()) point.y -= 1;
  }
  values[0] = point.x;
  values[1] = point.y;
  if (!visible) std::ranges::fill(values, 0);
}

/// Swaps the left and right keypoints of each object, which has `count` of them with `width` values each.
void swap_sides(std::vector<double>& values, std::int64_t count, std::int64_t width, const FlipPairs& pairs) {
  for (auto object = values.begin(); object != values.end(); object += count * width) {
    for (const auto& [left, right] : pairs)
      std::swap_ranges(object + left * width, object + (left + 1) * width, object + right * width);
  }
}

}  // namespace

Op compile_follow_boxes(const proto::Arguments& arguments, OpSignature& signature, const GeometryLog& log) {
  signature.need_numbers();
  if (arguments.has("labels") &&
      names_in(arguments["labels"]).size() !=
          arguments["labels"].list().value_or(std::vector<proto::Document>(1)).size())
    arguments.refuse("labels", "the name of a field, or a list of them");
  signature.type = {proto::FieldKind::ragged, proto::DType::float32, {proto::kVaries, kBoxValues}};
  signature.forget_image_axes();
  return
      [&log, own = signature.own_log, leader = arguments.text("field"), least = arguments.number("min_size"),
       coordinates = Coordinates()](SampleBuilder& sample, common::Draws&) mutable {
        const common::TensorView given = sample.value();
        if (given.shape.elements() > 0 && (given.shape.rank() != 2 || given.shape[1] != kBoxValues))
          throw BadSample(concat("follow: boxes must have the shape (n, 4), not ", to_string(given.shape)));
        refuse_mirrored_padding(log);
        std::vector<double>& values = coordinates.read(given);
        if (own != nullptr) own->kept.clear();
        std::int64_t kept = 0;
        for (std::int64_t index = 0; index < std::ssize(values) / kBoxValues; ++index) {
          const double* in = &values[index * kBoxValues];
          const Box before{{in[0], in[1]}, {in[2], in[3]}};
          check_box(before, index, log, leader);
          const std::optional<Box> box = moved_box(before, log);
          const bool keeps = box && box->bottom_right.x - box->top_left.x >= least &&
                             box->bottom_right.y - box->top_left.y >= least;
          if (own != nullptr) own->kept.push_back(keeps);
          if (keeps)
            std::ranges::copy(
                std::array{box->top_left.x, box->top_left.y, box->bottom_right.x, box->bottom_right.y},
                &values[kept++ * kBoxValues]);
        }
        coordinates.replace(sample, {kept, kBoxValues});
      };
}

Op compile_follow_keypoints(const proto::Arguments& arguments, OpSignature& signature,
                            const GeometryLog& log) {
  signature.need_numbers();
  signature.type.dtype = proto::DType::float32;
  signature.forget_image_axes();
  return [&log, pairs = read_flip_pairs(arguments), coordinates = Coordinates()](SampleBuilder& sample,
                                                                                 common::Draws&) mutable {
    const common::TensorView given = sample.value();
    const proto::Shape& shape = given.shape;
    std::vector<double>& values = coordinates.read(given);
    if (values.empty()) return coordinates.replace(sample, shape);
    const std::int64_t width = shape.rank() < 2 ? 0 : shape[shape.rank() - 1];
    if (width != 2 && width != 3)
      throw BadSample(
          concat("follow: keypoints must have the shape (k, 2) or (n, k, 2), or 3 for a visibility, not ",
                 to_string(shape)));
    const std::int64_t count = shape[shape.rank() - 2];
    for (const auto& [left, right] : pairs) {
      if (std::max(left, right) >= count)
        throw BadSample(concat("follow: flip_pairs has the index ", std::max(left, right),
                               ", but there are only ", count, " keypoints"));
    }
    refuse_mirrored_padding(log);
    for (std::size_t first = 0; first < values.size(); first += width)
      move_keypoint(std::span(values).subspan(first, width), log);
    if (log.transform().mirrors()) swap_sides(values, count, width, pairs);
    coordinates.replace(sample, shape);
  };
}

Op compile_follow_labels(const proto::Arguments& arguments, OpSignature& signature, const GeometryLog& log) {
  // Keypoints belong to boxes only if they come in groups, one for each object.
  const bool only_objects = arguments.flag("only_objects");
  constexpr std::size_t kObjectsRank = 3;
  if (only_objects && signature.type.shape.rank() != kObjectsRank)
    return [](SampleBuilder&, common::Draws&) {};
  const std::string leader = arguments.text("field");
  if (signature.type.shape.rank() == 0 || signature.type.kind == proto::FieldKind::text ||
      signature.type.kind == proto::FieldKind::bytes) {
    throw proto::BadSpec(
        concat("\"", leader,
               "\" has this field as its labels, so it must have a row of numbers for each box, but it is ",
               to_string(signature.type)));
  }
  signature.type.kind = proto::FieldKind::ragged;
  signature.type.shape[0] = proto::kVaries;
  return [&log, leader, only_objects, rows = std::vector<std::byte>()](SampleBuilder& sample,
                                                                       common::Draws&) mutable {
    common::TensorView value = sample.value();
    const std::int64_t count = value.shape.rank() == 0 ? -1 : value.shape[0];
    if (only_objects && value.shape.rank() != kObjectsRank) return;
    if (count != std::ssize(log.kept)) {
      throw BadSample(concat("follow: \"", leader, "\" has ", log.kept.size(),
                             " boxes, but a field that must have a row for each has the shape ",
                             to_string(value.shape)));
    }
    const std::int64_t row_bytes = step_bytes(value.dtype, value.shape);
    rows.clear();
    for (std::int64_t row = 0; row < count; ++row) {
      if (log.kept[row])
        rows.insert(rows.end(), value.data + row * row_bytes, value.data + (row + 1) * row_bytes);
    }
    value.shape[0] = std::count(log.kept.begin(), log.kept.end(), true);
    value.data = rows.data();
    sample.start(value);
  };
}

}  // namespace stoker::daemon

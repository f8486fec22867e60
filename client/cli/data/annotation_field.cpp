#include "client/cli/data/annotation_field.hpp"

#include <algorithm>
#include <cmath>

namespace stoker::cli {
namespace {

using proto::Annotation;

constexpr std::int64_t kCornerValues = 4;

std::int64_t last_dimension(const TensorValues& values) {
  return values.shape.rank() < 2 ? 0 : values.shape[values.shape.rank() - 1];
}

/// Colours the pixels between two corners, as far as they lie in the picture.
void fill_rectangle(Picture& picture, double left, double top, double right, double bottom, Rgb colour) {
  if (std::isnan(left + top + right + bottom)) return;
  const auto pixel = [](double position, std::int64_t length) {
    return std::llround(std::clamp(position, 0.0, static_cast<double>(length)));
  };
  for (std::int64_t y = pixel(top, picture.height); y < pixel(bottom, picture.height); ++y) {
    for (std::int64_t x = pixel(left, picture.width); x < pixel(right, picture.width); ++x)
      picture.at(y, x) = colour;
  }
}

}  // namespace

std::optional<AnnotationField> AnnotationField::find(const client::BatchData& batch, std::size_t field,
                                                     std::span<const DescribedOp> ops, std::size_t rows) {
  const auto& [name, type] = batch.queue->fields[field];
  if ((type.kind != proto::FieldKind::tensor && type.kind != proto::FieldKind::ragged) || type.sequence)
    return std::nullopt;
  AnnotationField found;
  Annotation kind = name.find("box") != std::string::npos        ? Annotation::boxes
                    : name.find("keypoint") != std::string::npos ? Annotation::keypoints
                                                                 : Annotation::none;
  for (const DescribedOp& op : ops) {
    if (op.traits.annotation != Annotation::boxes && op.traits.annotation != Annotation::keypoints) continue;
    kind = op.traits.annotation;
    found.leader_ = op.options["field"].text().value_or("");
  }
  if (kind == Annotation::none) return std::nullopt;
  found.boxes_ = kind == Annotation::boxes;
  const std::vector<TensorValues> parts = parts_of(batch, field);
  for (std::size_t row = 0; row < rows; ++row) {
    const std::int64_t width = last_dimension(found.rows_.emplace_back(
        type.kind == proto::FieldKind::tensor ? parts.at(0).row(row) : parts.at(row)));
    if (found.boxes_ ? width != kCornerValues : width != 2 && width != 3) return std::nullopt;
  }
  return found;
}

void AnnotationField::draw(std::size_t row, double scale, Picture& picture) const {
  const TensorValues& values = rows_.at(row);
  const auto width = static_cast<std::uint64_t>(last_dimension(values));
  // A box has the same colour as the keypoints of its object.
  const std::uint64_t object_values =
      boxes_ ? width : width * static_cast<std::uint64_t>(values.shape[values.shape.rank() - 2]);
  for (std::uint64_t first = 0; first < values.size(); first += width) {
    const std::uint64_t object = first / object_values;
    const Rgb colour = distinct_colour(static_cast<double>(object));
    const double x = values[first] * scale;
    const double y = values[first + 1] * scale;
    if (!boxes_) {
      if (width == 3 && values[first + 2] == 0) continue;
      fill_rectangle(picture, x - 3, y - 3, x + 3, y + 3, {0, 0, 0});
      fill_rectangle(picture, x - 2, y - 2, x + 2, y + 2, colour);
      continue;
    }
    const double right = values[first + 2] * scale;
    const double bottom = values[first + 3] * scale;
    if (right <= x || bottom <= y) continue;
    constexpr double kLine = 2;
    fill_rectangle(picture, x, y, right, y + kLine, colour);
    fill_rectangle(picture, x, bottom - kLine, right, bottom, colour);
    fill_rectangle(picture, x, y, x + kLine, bottom, colour);
    fill_rectangle(picture, right - kLine, y, right, bottom, colour);
  }
}

}  // namespace stoker::cli

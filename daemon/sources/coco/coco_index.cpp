#include "daemon/sources/coco/coco_index.hpp"

#include <algorithm>
#include <cmath>

#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::BadSpec;
using proto::concat;

/// Every annotation is padded to the longest, so one absurd list must not fill the disk.
constexpr std::size_t kMaxKeypoints = 10'000;

template <class Entry>
void sort_by_id(std::vector<Entry>& entries, std::string_view list, const std::string& path) {
  std::ranges::sort(entries, {}, &Entry::id);
  const auto twice = std::ranges::adjacent_find(entries, {}, &Entry::id);
  if (twice != entries.end())
    throw BadSpec(concat(path, ": two of its \"", list, "\" have the id ", twice->id));
}

std::string describe_annotation(const CocoAnnotation& annotation) {
  return annotation.id ? concat("annotation ", *annotation.id) : "an annotation without an id";
}

void check_references(const CocoFile& file, const std::string& path) {
  for (const CocoAnnotation& each : file.annotations) {
    const auto require = [&](bool listed, std::string_view member, std::int64_t id, std::string_view list) {
      if (listed) return;
      throw BadSpec(concat(path, ": ", describe_annotation(each), " has the ", member, " ", id, ", which \"",
                           list, "\" does not list"));
    };
    require(std::ranges::binary_search(file.images, each.image_id, {}, &CocoImage::id), "image_id",
            each.image_id, "images");
    require(std::ranges::binary_search(file.categories, each.category_id, {}, &CocoCategory::id),
            "category_id", each.category_id, "categories");
    if (each.keypoint_values > 3 * kMaxKeypoints)
      throw BadSpec(concat(path, ": ", describe_annotation(each), " has over ", kMaxKeypoints, " keypoints"));
  }
}

std::array<float, 4> corners_of(const CocoAnnotation& annotation) {
  const auto [x, y, width, height] = annotation.box;
  return {static_cast<float>(x), static_cast<float>(y), static_cast<float>(x + width),
          static_cast<float>(y + height)};
}

/// Returns whether a box misses the image along one axis. A box of no size may lie on the image's edge. A
/// `limit` of 0 means that the image's size is unknown.
bool misses_image(double start, double size, double limit) {
  if (size == 0) return start < 0 || (limit > 0 && start > limit);
  return start + size <= 0 || (limit > 0 && start >= limit);
}

/// Returns what is wrong with the first box that cannot be used, or nothing.
std::string find_bad_box(std::span<const CocoAnnotation> annotations, const CocoImage& image) {
  for (const CocoAnnotation& each : annotations) {
    const auto [x, y, width, height] = each.box;
    std::string problem;
    if (!std::ranges::all_of(corners_of(each), [](float edge) { return std::isfinite(edge); })) {
      problem = "is not finite";
    } else if (width < 0 || height < 0) {
      problem = "has a negative width or height";
    } else if (misses_image(x, width, image.width) || misses_image(y, height, image.height)) {
      problem = concat("lies outside the image, which is ", image.width, " wide and ", image.height, " high");
    } else {
      continue;
    }
    return concat("the bbox [", x, ", ", y, ", ", width, ", ", height, "] of ", describe_annotation(each),
                  " ", problem);
  }
  return {};
}

/// Returns whether the boxes seem to be given in fractions of their images' sizes, as YOLO's are.
bool look_normalized(std::span<const CocoAnnotation> annotations) {
  double largest = 0;
  for (const CocoAnnotation& each : annotations) largest = std::max(largest, std::ranges::max(each.box));
  return largest > 0 && largest <= 1;
}

/// Returns 0 for a length that no image can have.
std::int64_t whole_pixels(double length) { return length > 0 && length < 1e9 ? std::llround(length) : 0; }

void write_annotations(std::span<const CocoAnnotation> annotations, std::span<const float> keypoint_values,
                       std::size_t keypoints, PayloadWriter& writer) {
  writer.put<std::int64_t>(std::ssize(annotations));
  for (const CocoAnnotation& each : annotations) writer.put(each.category_id);
  for (const CocoAnnotation& each : annotations) writer.put(corners_of(each));
  for (const CocoAnnotation& each : annotations) {
    writer.put_all(keypoint_values.subspan(each.first_keypoint_value, each.keypoint_values));
    for (std::size_t value = each.keypoint_values; value < 3 * keypoints; ++value) writer.put(0.0F);
  }
}

}  // namespace

void CocoIndex::write(CocoFile file, bool with_crowds, const std::string& path, PayloadWriter& writer) {
  sort_by_id(file.images, "images", path);
  sort_by_id(file.categories, "categories", path);
  check_references(file, path);
  Summary summary{.images = file.images.size(),
                  .boxes_look_normalized = look_normalized(file.annotations) ? 1U : 0U};
  for (const CocoAnnotation& each : file.annotations)
    summary.keypoints = std::max<std::uint64_t>(summary.keypoints, each.keypoint_values / 3);
  if (!with_crowds) std::erase_if(file.annotations, [](const CocoAnnotation& each) { return each.is_crowd; });
  std::ranges::stable_sort(file.annotations, {}, &CocoAnnotation::image_id);

  // The fingerprint covers the images, so that a run can be resumed after a wrong box has been corrected.
  Hasher images;
  std::vector<std::uint64_t> offsets;
  for (const CocoImage& image : file.images) {
    const auto found = std::ranges::equal_range(file.annotations, image.id, {}, &CocoAnnotation::image_id);
    const std::span<const CocoAnnotation> annotations(found.begin(), found.end());
    const std::string problem = find_bad_box(annotations, image);
    if (!problem.empty() && summary.bad_samples++ == 0) summary.first_bad_sample = offsets.size();
    images.add(std::to_string(image.id) + '/' + image.file_name + '\0');
    offsets.push_back(writer.size());
    writer.put(image.id);
    writer.put(whole_pixels(image.height));
    writer.put(whole_pixels(image.width));
    write_annotations(annotations, file.keypoint_values, summary.keypoints, writer);
    writer.put_text(image.file_name);
    writer.put_text(problem);
    writer.align();
  }
  summary.fingerprint = images.value();
  summary.offsets_start = writer.size();
  writer.put_all<std::uint64_t>(offsets);
  for (const CocoCategory& category : file.categories) {
    writer.put(category.id);
    writer.put_text(category.name);
  }
  writer.put(summary);
}

CocoIndex::CocoIndex(std::string_view payload) {
  PayloadReader reader(payload);
  summary_ = reader.get_last<Summary>();
  records_ = reader.take(summary_.offsets_start);
  offsets_ = reader.get_all<std::uint64_t>(summary_.images);
  while (!reader.done()) categories_.push_back({reader.get<std::int64_t>(), std::string(reader.get_text())});
}

CocoIndex::Sample CocoIndex::operator[](std::uint64_t id) const {
  STOKER_CHECK(id < offsets_.size());
  PayloadReader reader(records_.substr(offsets_[id]));
  const std::int64_t* image_id = reader.get_all<std::int64_t>(1).data();
  const auto height = reader.get<std::int64_t>();
  const auto width = reader.get<std::int64_t>();
  const auto count = reader.get<std::int64_t>();
  return {.image_id = image_id,
          .height = height,
          .width = width,
          .annotations = count,
          .labels = reader.get_all<std::int64_t>(count).data(),
          .boxes = reader.get_all<float>(count * 4).data(),
          .keypoints = reader.get_all<float>(count * summary_.keypoints * 3).data(),
          .file_name = reader.get_text(),
          .problem = reader.get_text()};
}

}  // namespace stoker::daemon

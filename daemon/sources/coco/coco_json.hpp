#pragma once

// Parsing of COCO's annotation files. Only what the source needs is kept, since most of a file is polygons.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/reporter.hpp"

namespace stoker::daemon {

struct CocoImage {
  std::int64_t id = 0;
  std::string file_name;
  double width = 0;  ///< The width and the height are 0 if the file does not give them.
  double height = 0;
};

struct CocoAnnotation {
  std::optional<std::int64_t> id;
  std::int64_t image_id = 0;
  std::int64_t category_id = 0;
  std::array<double, 4> box{};  ///< The left edge, the top edge, the width and the height.
  bool is_crowd = false;
  std::size_t first_keypoint_value = 0;  ///< Its range in CocoFile::keypoint_values.
  std::size_t keypoint_values = 0;
};

struct CocoCategory {
  std::int64_t id = 0;
  std::string name;
};

/// Each list is in the file's order.
struct CocoFile {
  std::vector<CocoImage> images;
  std::vector<CocoAnnotation> annotations;
  std::vector<CocoCategory> categories;
  std::vector<float> keypoint_values;  ///< Each keypoint has three: x, y and its visibility.
};

/// Checks each entry by itself, but not the ids by which entries refer to each other. Throws BadSpec, which
/// names `path`.
CocoFile parse_coco(std::string_view text, const std::string& path, Reporter& reporter);

}  // namespace stoker::daemon

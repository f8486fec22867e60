#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/coco/coco_json.hpp"
#include "daemon/sources/files/payload.hpp"

namespace stoker::daemon {

/// A view of the cached form of a COCO file. That holds a record for each image, in the order of their ids.
/// After those come the records' offsets, the categories, and a Summary.
class CocoIndex {
 public:
  /// Raise this with any change to the layout or to its meaning.
  static constexpr std::uint64_t kVersion = 1;

  /// The contents of one record. Each array has an entry for each annotation, in the file's order.
  struct Sample {
    const std::int64_t* image_id;
    std::int64_t height;  ///< The height and the width are 0 if the file does not give them.
    std::int64_t width;
    std::int64_t annotations;
    const std::int64_t* labels;
    const float* boxes;  ///< Each box is x0, y0, x1 and y1.
    const float* keypoints;
    std::string_view file_name;
    std::string_view problem;  ///< What makes the sample a bad one. It is empty for a good sample.
  };

  struct Summary {
    std::uint64_t images = 0;
    /// The most keypoints that an annotation has. Others are padded with zeros.
    std::uint64_t keypoints = 0;
    std::uint64_t boxes_look_normalized = 0;
    std::uint64_t bad_samples = 0;
    std::uint64_t first_bad_sample = 0;
    std::uint64_t offsets_start = 0;
    std::uint64_t fingerprint = 0;
  };

  /// Writes the payload. Throws BadSpec, which names `path`, if an id is unknown or is given twice.
  static void write(CocoFile file, bool with_crowds, const std::string& path, PayloadWriter& writer);

  /// The payload must outlive this object.
  explicit CocoIndex(std::string_view payload);

  [[nodiscard]] const Summary& summary() const { return summary_; }
  /// Returns the categories in the order of their ids.
  [[nodiscard]] const std::vector<CocoCategory>& categories() const { return categories_; }
  Sample operator[](std::uint64_t id) const;

 private:
  Summary summary_;
  std::string_view records_;
  std::span<const std::uint64_t> offsets_;
  std::vector<CocoCategory> categories_;
};

}  // namespace stoker::daemon

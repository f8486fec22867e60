#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/cli/data/described_ops.hpp"
#include "client/cli/data/values.hpp"
#include "client/cli/display/picture.hpp"

namespace stoker::cli {

/// Draws a field of boxes or keypoints over a picture of its image.
class AnnotationField {
 public:
  /// Returns the field's first `rows` rows, or nothing unless its ops, or else its name and shape, say that
  /// it has boxes or keypoints. The batch must outlive the result.
  static std::optional<AnnotationField> find(const client::BatchData& batch, std::size_t field,
                                             std::span<const DescribedOp> ops, std::size_t rows);

  /// Returns the name of the image field that it follows, which is empty if it follows none.
  [[nodiscard]] const std::string& leader() const { return leader_; }
  /// `scale` is the picture's size over the image's.
  void draw(std::size_t row, double scale, Picture& picture) const;

 private:
  std::vector<TensorValues> rows_;
  std::string leader_;
  bool boxes_ = false;
};

}  // namespace stoker::cli

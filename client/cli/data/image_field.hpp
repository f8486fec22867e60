#pragma once

#include <optional>
#include <span>
#include <vector>

#include "client/cli/data/described_ops.hpp"
#include "client/cli/data/values.hpp"
#include "client/cli/display/picture.hpp"

namespace stoker::cli {

/// Draws a field of a batch as images, or as strips of frames. Its ops say how to read it, or else its shape
/// and values do.
class ImageField {
 public:
  /// Returns the field's first `rows` rows, or nothing if they are not images. The batch must outlive the
  /// result.
  static std::optional<ImageField> find(const client::BatchData& batch, std::size_t field,
                                        std::span<const DescribedOp> ops, std::size_t rows);

  /// Draws a row in the colours that it had before any op rescaled them, at a size that suits a grid.
  [[nodiscard]] Picture draw(std::size_t row) const;
  /// Returns the size of that picture over the image's.
  [[nodiscard]] double scale(std::size_t row) const {
    return static_cast<double>(zoom_) / static_cast<double>(shrink_of(row));
  }
  [[nodiscard]] bool is_mask() const { return mask_; }
  /// Returns how it is drawn, such as "with normalize undone". It is empty if the values are drawn as they
  /// are.
  [[nodiscard]] std::string caption() const;

 private:
  struct Image {
    TensorValues values;
    std::int64_t height = 0;
    std::int64_t width = 0;
    std::int64_t channels = 0;
    bool planar = false;
    std::int64_t frames = 1;
    bool planes_span_frames = false;  ///< Whether a clip is CTHW.
  };
  /// Restores a channel's original value as `x * scale + offset`.
  struct Inverse {
    double scale = 1;
    double offset = 0;
  };

  static std::optional<Image> as_image(const TensorValues& values, std::optional<bool> planar, bool declared);
  static std::optional<Image> as_clip(const TensorValues& values, proto::LayoutEffect layout);
  [[nodiscard]] Picture draw_frame(std::size_t row, std::int64_t frame) const;
  [[nodiscard]] std::int64_t shrink_of(std::size_t row) const;
  void invert_rescaling(std::span<const DescribedOp> ops);
  void choose_levels(bool masklike);
  /// These two count `y` through all frames, as if those lay below each other.
  [[nodiscard]] double restored(const Image& image, std::int64_t y, std::int64_t x,
                                std::int64_t channel) const;
  [[nodiscard]] Rgb colour(const Image& image, std::int64_t y, std::int64_t x) const;

  std::vector<Image> images_;
  std::array<Inverse, 4> inverses_{};
  std::string undone_;
  bool decoded_ = false;
  bool mask_ = false;
  bool stretched_ = false;
  double black_ = 0;
  double white_ = 255;
  std::int64_t zoom_ = 1;
  bool clips_ = false;
};

}  // namespace stoker::cli

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "client/cli/data/values.hpp"
#include "client/cli/display/picture.hpp"

namespace stoker::cli {

/// A field of a batch, seen as images. Its ops say how, and where they do not, its shape and values.
class ImageField {
 public:
  /// The field's first `rows` rows, or nothing if they are not images. The batch must outlive the result.
  static std::optional<ImageField> find(const client::BatchData& batch, std::size_t field,
                                        std::span<const proto::Document> ops, std::size_t rows);

  /// A row in the colours that it had before normalize and quantize, at a size that suits a grid.
  [[nodiscard]] Picture draw(std::size_t row) const;
  /// How it is drawn: "with normalize undone", or empty if as it is.
  [[nodiscard]] std::string manner() const;

 private:
  struct Image {
    Values values;
    std::int64_t height = 0;
    std::int64_t width = 0;
    std::int64_t channels = 0;
    bool planar = false;
  };
  /// A channel's value was `x * scale + offset`.
  struct Inverse {
    double scale = 1;
    double offset = 0;
  };

  static std::optional<Image> as_image(const Values& values, std::optional<bool> planar, bool declared);
  void undo(std::span<const proto::Document> ops);
  void choose_levels(bool masklike);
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
};

}  // namespace stoker::cli

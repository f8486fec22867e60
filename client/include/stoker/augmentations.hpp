#pragma once

// The ops that warp, recolour and mix images at random. Each works as its namesake in torchvision v2 does on
// a Pillow image. A range that is given as one number means what it means in torchvision.

#include <initializer_list>
#include <stoker/ops.hpp>
#include <utility>
#include <variant>

namespace stoker::ops {

/// One number, several, or none for an option that is left out.
struct Numbers {
  Numbers() = default;
  Numbers(double value) : values{value} {}
  Numbers(std::initializer_list<double> list) : values(list) {}
  Numbers(std::vector<double> list) : values(std::move(list)) {}

  std::vector<double> values;
};

struct RandomRotationOptions {
  std::string interpolation = "nearest";  ///< Or "bilinear" or "bicubic".
  bool expand = false;
  Numbers center{};  ///< The centre of the rotation, as {x, y}.
  Numbers fill = 0;
};
STOKER_API Op random_rotation(const Numbers& degrees, const RandomRotationOptions& options = {});

struct RandomAffineOptions {
  Numbers translate{};
  Numbers scale{};
  Numbers shear{};
  std::string interpolation = "nearest";
  Numbers fill = 0;
  Numbers center{};
};
STOKER_API Op random_affine(const Numbers& degrees, const RandomAffineOptions& options = {});

struct ScaleJitterOptions {
  std::array<double, 2> scale_range{0.1, 2.0};
  std::string interpolation = "bilinear";
  bool antialias = true;
  bool exact = false;
};
/// As in torchvision, two numbers are the width and then the height. A batch is a list, unless a crop
/// follows.
STOKER_API Op scale_jitter(const Size& target_size, const ScaleJitterOptions& options = {});

struct ColorJitterOptions {
  Numbers brightness{};
  Numbers contrast{};
  Numbers saturation{};
  Numbers hue{};
};
STOKER_API Op color_jitter(const ColorJitterOptions& options = {});

STOKER_API Op random_grayscale(double p = 0.1);
/// Two kernel sizes are the width and then the height.
STOKER_API Op gaussian_blur(const Size& kernel_size, const Numbers& sigma = {0.1, 2.0});
STOKER_API Op random_solarize(double threshold, double p = 0.5);

struct RandomErasingOptions {
  double p = 0.5;
  std::array<double, 2> scale{0.02, 0.33};
  std::array<double, 2> ratio{0.3, 3.3};
  std::variant<Numbers, std::string> value = Numbers(0);  ///< "random" gives normal noise.
};
STOKER_API Op random_erasing(const RandomErasingOptions& options = {});

struct RandAugmentOptions {
  std::int64_t num_ops = 2;
  std::int64_t magnitude = 9;
  std::int64_t num_magnitude_bins = 31;
  std::optional<std::string> interpolation{};
  Numbers fill{};
  std::optional<std::string>
      config{};  ///< timm's policy, such as "rand-m9-mstd0.5-inc1". It replaces the first three.
};
STOKER_API Op rand_augment(const RandAugmentOptions& options = {});

struct TrivialAugmentWideOptions {
  std::int64_t num_magnitude_bins = 31;
  std::string interpolation = "nearest";
  Numbers fill{};
};
STOKER_API Op trivial_augment_wide(const TrivialAugmentWideOptions& options = {});

struct AutoAugmentOptions {
  std::string policy = "imagenet";  ///< Or "cifar10" or "svhn".
  std::string interpolation = "nearest";
  Numbers fill{};
};
STOKER_API Op auto_augment(const AutoAugmentOptions& options = {});

/// These two also work in Spec::batch_ops. The chances of a choice are in proportion to `p`, or else equal.
STOKER_API Op random_apply(const std::vector<Op>& ops, double p = 0.5);
STOKER_API Op random_choice(const std::vector<Op>& ops, const Numbers& p = {});

struct MixingOptions {
  double label_smoothing = 0;
  std::string image = "image";
  std::string label = "label";
};
/// These two belong in Spec::batch_ops. The labels become float32 of shape (num_classes,).
STOKER_API Op mixup(double alpha = 1, std::optional<std::int64_t> num_classes = {},
                    const MixingOptions& options = {});
STOKER_API Op cutmix(double alpha = 1, std::optional<std::int64_t> num_classes = {},
                     const MixingOptions& options = {});

}  // namespace stoker::ops

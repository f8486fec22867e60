#include <stoker/augmentations.hpp>

#include "client/src/api/options.hpp"

namespace stoker::ops {
namespace {

nlohmann::json list_of(const Numbers& numbers) { return client::unless_empty(numbers.values); }

Op mixing_op(const char* name, double alpha, std::optional<std::int64_t> num_classes,
             const MixingOptions& options) {
  return client::make_op(name, {{"alpha", alpha},
                                {"num_classes", client::or_null(num_classes)},
                                {"label_smoothing", options.label_smoothing},
                                {"image", options.image},
                                {"label", options.label}});
}

}  // namespace

Op random_rotation(const Numbers& degrees, const RandomRotationOptions& options) {
  return client::make_op("random_rotation", {{"degrees", list_of(degrees)},
                                             {"interpolation", options.interpolation},
                                             {"expand", options.expand},
                                             {"center", list_of(options.center)},
                                             {"fill", list_of(options.fill)}});
}

Op random_affine(const Numbers& degrees, const RandomAffineOptions& options) {
  return client::make_op("random_affine", {{"degrees", list_of(degrees)},
                                           {"translate", list_of(options.translate)},
                                           {"scale", list_of(options.scale)},
                                           {"shear", list_of(options.shear)},
                                           {"interpolation", options.interpolation},
                                           {"fill", list_of(options.fill)},
                                           {"center", list_of(options.center)}});
}

Op scale_jitter(const Size& target_size, const ScaleJitterOptions& options) {
  return client::make_op("scale_jitter", {{"target_size", target_size.values},
                                          {"scale_range", options.scale_range},
                                          {"interpolation", options.interpolation},
                                          {"antialias", options.antialias},
                                          {"exact", options.exact}});
}

Op color_jitter(const ColorJitterOptions& options) {
  return client::make_op("color_jitter", {{"brightness", list_of(options.brightness)},
                                          {"contrast", list_of(options.contrast)},
                                          {"saturation", list_of(options.saturation)},
                                          {"hue", list_of(options.hue)}});
}

Op random_grayscale(double p) { return client::make_op("random_grayscale", {{"p", p}}); }

Op gaussian_blur(const Size& kernel_size, const Numbers& sigma) {
  return client::make_op("gaussian_blur", {{"kernel_size", kernel_size.values}, {"sigma", list_of(sigma)}});
}

Op random_solarize(double threshold, double p) {
  return client::make_op("random_solarize", {{"threshold", threshold}, {"p", p}});
}

Op random_erasing(const RandomErasingOptions& options) {
  const auto* text = std::get_if<std::string>(&options.value);
  return client::make_op(
      "random_erasing",
      {{"p", options.p},
       {"scale", options.scale},
       {"ratio", options.ratio},
       {"value", text != nullptr ? nlohmann::json(*text) : list_of(std::get<Numbers>(options.value))}});
}

Op rand_augment(const RandAugmentOptions& options) {
  return client::make_op("rand_augment", {{"num_ops", options.num_ops},
                                          {"magnitude", options.magnitude},
                                          {"num_magnitude_bins", options.num_magnitude_bins},
                                          {"interpolation", client::or_null(options.interpolation)},
                                          {"fill", list_of(options.fill)},
                                          {"config", client::or_null(options.config)}});
}

Op trivial_augment_wide(const TrivialAugmentWideOptions& options) {
  return client::make_op("trivial_augment_wide", {{"num_magnitude_bins", options.num_magnitude_bins},
                                                  {"interpolation", options.interpolation},
                                                  {"fill", list_of(options.fill)}});
}

Op auto_augment(const AutoAugmentOptions& options) {
  return client::make_op("auto_augment", {{"policy", options.policy},
                                          {"interpolation", options.interpolation},
                                          {"fill", list_of(options.fill)}});
}

Op random_apply(const std::vector<Op>& ops, double p) {
  return client::make_op("random_apply", {{"ops", client::Encoding::options(ops)}, {"p", p}});
}

Op random_choice(const std::vector<Op>& ops, const Numbers& p) {
  return client::make_op("random_choice", {{"ops", client::Encoding::options(ops)}, {"p", list_of(p)}});
}

Op mixup(double alpha, std::optional<std::int64_t> num_classes, const MixingOptions& options) {
  return mixing_op("mixup", alpha, num_classes, options);
}

Op cutmix(double alpha, std::optional<std::int64_t> num_classes, const MixingOptions& options) {
  return mixing_op("cutmix", alpha, num_classes, options);
}

}  // namespace stoker::ops

#include <array>

#include "daemon/ops/policy/augmentations.hpp"

namespace stoker::daemon {
namespace {

struct LearnedStep {
  Augmentation step;
  std::uint8_t tenths = 0;  ///< The probability that it runs.
  std::uint8_t bin = 0;
};

struct SubPolicy {
  LearnedStep first;
  LearnedStep second;
};

using Policy = std::array<SubPolicy, 25>;

/// Returns a policy by the index of its name. The policies are those that Cubuk and others found in
/// "AutoAugment: learning augmentation strategies from data" (2019), with the values that torchvision uses.
const Policy& learned_policy(std::size_t index) {
  using enum Augmentation;
  // clang-format off
  static constexpr Policy kImageNet{{
      {{posterize, 4, 8}, {rotate, 6, 9}}, {{solarize, 6, 5}, {auto_contrast, 6}},
      {{equalize, 8}, {equalize, 6}}, {{posterize, 6, 7}, {posterize, 6, 6}},
      {{equalize, 4}, {solarize, 2, 4}}, {{equalize, 4}, {rotate, 8, 8}},
      {{solarize, 6, 3}, {equalize, 6}}, {{posterize, 8, 5}, {equalize, 10}},
      {{rotate, 2, 3}, {solarize, 6, 8}}, {{equalize, 6}, {posterize, 4, 6}},
      {{rotate, 8, 8}, {color, 4, 0}}, {{rotate, 4, 9}, {equalize, 6}},
      {{equalize, 0}, {equalize, 8}}, {{invert, 6}, {equalize, 10}},
      {{color, 6, 4}, {contrast, 10, 8}}, {{rotate, 8, 8}, {color, 10, 2}},
      {{color, 8, 8}, {solarize, 8, 7}}, {{sharpness, 4, 7}, {invert, 6}},
      {{shear_x, 6, 5}, {equalize, 10}}, {{color, 4, 0}, {equalize, 6}},
      {{equalize, 4}, {solarize, 2, 4}}, {{solarize, 6, 5}, {auto_contrast, 6}},
      {{invert, 6}, {equalize, 10}}, {{color, 6, 4}, {contrast, 10, 8}},
      {{equalize, 8}, {equalize, 6}},
  }};
  static constexpr Policy kCifar10{{
      {{invert, 1}, {contrast, 2, 6}}, {{rotate, 7, 2}, {translate_x, 3, 9}},
      {{sharpness, 8, 1}, {sharpness, 9, 3}}, {{shear_y, 5, 8}, {translate_y, 7, 9}},
      {{auto_contrast, 5}, {equalize, 9}}, {{shear_y, 2, 7}, {posterize, 3, 7}},
      {{color, 4, 3}, {brightness, 6, 7}}, {{sharpness, 3, 9}, {brightness, 7, 9}},
      {{equalize, 6}, {equalize, 5}}, {{contrast, 6, 7}, {sharpness, 6, 5}},
      {{color, 7, 7}, {translate_x, 5, 8}}, {{equalize, 3}, {auto_contrast, 4}},
      {{translate_y, 4, 3}, {sharpness, 2, 6}}, {{brightness, 9, 6}, {color, 2, 8}},
      {{solarize, 5, 2}, {invert, 0}}, {{equalize, 2}, {auto_contrast, 6}},
      {{equalize, 2}, {equalize, 6}}, {{color, 9, 9}, {equalize, 6}},
      {{auto_contrast, 8}, {solarize, 2, 8}}, {{brightness, 1, 3}, {color, 7, 0}},
      {{solarize, 4, 5}, {auto_contrast, 9}}, {{translate_y, 9, 9}, {translate_y, 7, 9}},
      {{auto_contrast, 9}, {solarize, 8, 3}}, {{equalize, 8}, {invert, 1}},
      {{translate_y, 7, 9}, {auto_contrast, 9}},
  }};
  static constexpr Policy kSvhn{{
      {{shear_x, 9, 4}, {invert, 2}}, {{shear_y, 9, 8}, {invert, 7}},
      {{equalize, 6}, {solarize, 6, 6}}, {{invert, 9}, {equalize, 6}},
      {{equalize, 6}, {rotate, 9, 3}}, {{shear_x, 9, 4}, {auto_contrast, 8}},
      {{shear_y, 9, 8}, {invert, 4}}, {{shear_y, 9, 5}, {solarize, 2, 6}},
      {{invert, 9}, {auto_contrast, 8}}, {{equalize, 6}, {rotate, 9, 3}},
      {{shear_x, 9, 4}, {solarize, 3, 3}}, {{shear_y, 8, 8}, {invert, 7}},
      {{equalize, 9}, {translate_y, 6, 6}}, {{invert, 9}, {equalize, 6}},
      {{contrast, 3, 3}, {rotate, 8, 4}}, {{invert, 8}, {translate_y, 0, 2}},
      {{shear_y, 7, 6}, {solarize, 4, 8}}, {{invert, 6}, {rotate, 8, 4}},
      {{shear_y, 3, 7}, {translate_x, 9, 3}}, {{shear_x, 1, 6}, {invert, 6}},
      {{solarize, 7, 2}, {translate_y, 6, 7}}, {{shear_y, 8, 4}, {invert, 8}},
      {{shear_x, 7, 9}, {translate_y, 8, 3}}, {{shear_y, 8, 5}, {auto_contrast, 7}},
      {{shear_x, 7, 2}, {invert, 1}},
  }};
  // clang-format on
  return *std::array{&kImageNet, &kCifar10, &kSvhn}.at(index);
}

Op compile_auto_augment(const proto::Arguments& arguments, OpSignature& signature) {
  const Policy& policy = learned_policy(arguments.choice("policy"));
  const BinnedAugmenter run(arguments, signature, {.bins = 10});
  return [&policy, run](SampleBuilder& sample, common::Draws& draws) {
    const SubPolicy& chosen = policy[draws.below(policy.size())];
    for (const LearnedStep& each : {chosen.first, chosen.second}) {
      if (draws.below(10) < each.tenths) run(sample, each.step, each.bin, draws);
    }
  };
}

}  // namespace

OpDefinition define_auto_augment() {
  return {.schema = {"auto_augment",
                     "Runs a random pair of augmentations from a learned policy.",
                     {Parameter::choice("policy", {"imagenet", "cifar10", "svhn"}).by_default("imagenet"),
                      warp_interpolation_parameter().by_default("nearest"),
                      Parameter::numbers("fill").optional()}},
          .traits = geometry_traits(ShapeEffect::unchanged),
          .compile = compile_auto_augment};
}

}  // namespace stoker::daemon

#include "daemon/ops/policy/timm_rand_augment.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>

#include "daemon/ops/policy/augmentations.hpp"
#include "daemon/pipeline/distributions.hpp"

namespace stoker::daemon {
namespace {

/// timm's magnitudes reach a step's full amount at this value.
constexpr double kFullMagnitude = 10;

/// A step that the policy may choose.
struct Candidate {
  Augmentation step;
  double weight = 1;
  bool only_desaturates = false;
};

struct TimmConfig {
  double magnitude = kFullMagnitude;
  double deviation = 0;
  double highest = kFullMagnitude;
  double count = 2;
  double chance = 0.5;
  double increasing = 0;  ///< Unless it is 0, every step gets stronger as the magnitude rises.
  std::vector<Candidate> candidates;
  bool repeats = true;  ///< Whether a step may be chosen twice.
};

/// Sets the steps to choose from by their set's name, which is empty for the usual ones. Returns false for an
/// unknown name.
bool choose_candidates(std::string_view set, TimmConfig& config) {
  using enum Augmentation;
  if (set.empty()) {
    config.candidates = {{auto_contrast}, {equalize},     {invert},  {rotate},      {posterize},
                         {solarize},      {solarize_add}, {color},   {contrast},    {brightness},
                         {sharpness},     {shear_x},      {shear_y}, {translate_x}, {translate_y}};
    return true;
  }
  config.increasing = 1;
  config.repeats = set == "3a";
  if (set == "3a" || set == "3aw") config.candidates = {{solarize, 6}, {color, 6, true}, {blur, 6}};
  if (set == "3aw") {
    config.candidates.insert(config.candidates.end(), {{rotate, 3},
                                                       {shear_x, 2},
                                                       {shear_y, 2},
                                                       {posterize},
                                                       {auto_contrast},
                                                       {color},
                                                       {sharpness},
                                                       {contrast},
                                                       {brightness},
                                                       {equalize},
                                                       {invert}});
  }
  if (set == "weights") {
    config.candidates = {{rotate, 60},      {shear_x, 40},  {shear_y, 40},  {translate_x, 20},
                         {translate_y, 20}, {color, 5},     {sharpness, 5}, {auto_contrast, 5},
                         {solarize},        {solarize_add}, {contrast},     {brightness},
                         {equalize},        {posterize},    {invert}};
  }
  return !config.candidates.empty();
}

/// Reads a part such as "mstd0.5". Returns false if it is no such part.
bool read_setting(std::string_view part, TimmConfig& config) {
  const std::string_view key = part.substr(0, part.find_first_of("0123456789"));
  for (const auto& [name, setting] : {std::pair{"m", &config.magnitude}, std::pair{"mstd", &config.deviation},
                                      std::pair{"mmax", &config.highest}, std::pair{"n", &config.count},
                                      std::pair{"p", &config.chance}, std::pair{"inc", &config.increasing}}) {
    if (key != name) continue;
    const auto [end, error] = std::from_chars(part.data() + key.size(), part.data() + part.size(), *setting);
    return error == std::errc() && end == part.data() + part.size();
  }
  return false;
}

TimmConfig read_timm_config(const proto::Arguments& arguments) {
  const std::string text = arguments.text("config");
  TimmConfig config;
  std::string_view set;
  bool valid = (text + '-').starts_with("rand-");
  for (const auto letters : text | std::views::split('-') | std::views::drop(1)) {
    const std::string_view part(letters.begin(), letters.end());
    if (part.starts_with('t')) set = part.substr(1);
    valid = valid && (part.starts_with('t') || read_setting(part, config));
  }
  valid = valid && choose_candidates(set, config);
  if (config.highest == 0) config.highest = kFullMagnitude;
  const auto most = config.repeats ? kMostAugmentations : std::ssize(config.candidates);
  if (!valid || config.count != std::floor(config.count) || config.count > static_cast<double>(most) ||
      config.highest > 1e6) {
    arguments.refuse("config",
                     "\"rand\" and then any of -m, -mstd, -mmax, -n, -p and -inc with a number, or -t3a, "
                     "-t3aw or -tweights, as in \"rand-m9-mstd0.5-inc1\"");
  }
  return config;
}

/// Returns the magnitude as a fraction of the full one.
double draw_strength(const TimmConfig& config, common::Draws& draws) {
  constexpr double kUniformAbove = 100;
  const double magnitude = config.deviation > kUniformAbove
                               ? draws.uniform(0, config.magnitude)
                               : config.magnitude + config.deviation * draw_normal(draws);
  return std::clamp(magnitude, 0.0, config.highest) / kFullMagnitude;
}

double draw_timm_amount(const Candidate& candidate, double strength, bool increasing, Size size,
                        common::Draws& draws) {
  if (candidate.only_desaturates) return 1 - std::min(0.5 + 0.5 * strength, 1.0);
  const auto up_to = [&](double most) { return with_random_sign(draws, strength * most); };
  const auto reversed_within = [&](double most) {
    const double steps = std::floor(strength * most);
    return increasing ? most - steps : steps;
  };
  switch (candidate.step) {
    case Augmentation::shear_x:
    case Augmentation::shear_y:
      return up_to(0.3);
    case Augmentation::translate_x:
      return up_to(0.45) * static_cast<double>(size.width);
    case Augmentation::translate_y:
      return up_to(0.45) * static_cast<double>(size.height);
    case Augmentation::rotate:
      return up_to(30);
    case Augmentation::posterize:
      return reversed_within(4);
    case Augmentation::solarize:
      return reversed_within(256);
    case Augmentation::solarize_add:
      return std::min(strength * 110, 128.0);
    case Augmentation::blur:
      return std::min(0.1 + 1.9 * strength, 2.0);
    default:
      return increasing ? std::max(1 + up_to(0.9), 0.1) : strength * 1.8 + 0.1;
  }
}

}  // namespace

Op compile_timm_rand_augment(const proto::Arguments& arguments, OpSignature& signature) {
  const TimmConfig config = read_timm_config(arguments);
  const ColourImage colours(signature);
  const std::vector<double> fill =
      arguments.has("fill") ? read_fill(arguments, signature) : std::vector{128.0};
  const std::vector<Filter> filters =
      arguments.has("interpolation") ? std::vector{static_cast<Filter>(arguments.choice("interpolation"))}
                                     : std::vector{Filter::bilinear, Filter::bicubic};
  return [=](SampleBuilder& sample, common::Draws& draws) {
    std::vector<double> weights(config.candidates.size());
    std::ranges::transform(config.candidates, weights.begin(), &Candidate::weight);
    for (auto left = static_cast<std::int64_t>(config.count); left > 0; --left) {
      const std::size_t chosen = draw_index(draws, weights);
      if (!config.repeats) weights[chosen] = 0;
      if (draws.uniform() >= config.chance) continue;
      PendingImage& image = colours(sample);
      const Candidate& candidate = config.candidates[chosen];
      const double amount = draw_timm_amount(candidate, draw_strength(config, draws), config.increasing != 0,
                                             image.size(), draws);
      augment(image, candidate.step, amount, filters[draws.below(filters.size())], fill);
    }
  };
}

}  // namespace stoker::daemon

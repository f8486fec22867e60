// The Python tests compare the kernels with Pillow. These cover what cannot be seen from there.

#include "daemon/image/deferred/deferred_image.hpp"

#include <algorithm>
#include <vector>

#include "common/random.hpp"
#include "daemon/image/colour_adjustments.hpp"
#include "daemon/image/kernels/affine_kernels.hpp"
#include "daemon/image/kernels/band_kernels.hpp"
#include "daemon/image/kernels/colour_kernels.hpp"
#include "daemon/image/kernels/convolution_kernels.hpp"
#include "daemon/image/kernels/tensor_kernels.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/images/instruction_sets.hpp"
#include "tests/support/support.hpp"

namespace stoker::daemon {
namespace {

using Levels = std::vector<std::uint8_t>;

std::int64_t up_to(common::Draws& draws, std::int64_t most) {
  return 1 + static_cast<std::int64_t>(draws.bits() % static_cast<std::uint64_t>(most));
}

Levels random_levels(common::Draws& draws, std::int64_t count) {
  Levels levels(count);
  for (std::uint8_t& level : levels) level = static_cast<std::uint8_t>(draws.bits());
  return levels;
}

Bitmap random_bitmap(common::Draws& draws, std::int64_t width, std::int64_t height, std::int64_t bands) {
  Bitmap image = Bitmap::make(width, height, bands);
  std::ranges::copy(random_levels(draws, image.row_bytes * height), image.data);
  return image;
}

Rect random_part(common::Draws& draws, std::int64_t width, std::int64_t height) {
  const std::int64_t left = up_to(draws, width) - 1;
  const std::int64_t top = up_to(draws, height) - 1;
  return {left, top, up_to(draws, width - left), up_to(draws, height - top)};
}

Levels levels_of(const Bitmap& image) {
  Levels levels(image.width * image.height * image.bands);
  kernels::pack_bands(image, levels.data());
  return levels;
}

/// Returns a random chain of geometry steps on a random image.
SharedImage random_chain(std::uint64_t seed) {
  common::Draws draws(seed);
  const std::int64_t bands = std::array{1, 3, 4}.at(seed % 3);
  const std::int64_t width = up_to(draws, 90);
  auto image = std::make_shared<DeferredImage>(random_bitmap(draws, width, up_to(draws, 90), bands));
  for (std::int64_t steps = up_to(draws, 4); steps > 0; --steps) {
    const std::int64_t step = up_to(draws, 6);
    if (step == 1) {
      image = mirror_later(image);
    } else if (step == 2) {
      image = turn_upside_down_later(transpose_later(image));
    } else if (step == 3) {
      Rect part = random_part(draws, image->width() + 6, image->height() + 6);
      image = crop_later(image, {part.left - 3, part.top - 3, part.width, part.height});
    } else {
      const auto filter = static_cast<Filter>(up_to(draws, 6) - 1);
      const auto axis = [&](std::int64_t length) {
        return AxisResize{length, step == 4 ? 0.25F : 0, static_cast<float>(length), up_to(draws, 90),
                          filter};
      };
      const AxisResize across = axis(image->width());
      image = resize_later(image, across, axis(image->height()), step == 5);
    }
  }
  return image;
}

std::vector<Levels> results_of_all_kernels(std::uint64_t seed) {
  common::Draws draws(seed);
  const Bitmap whole = random_chain(seed)->read();
  const Bitmap image = whole.window(random_part(draws, whole.width, whole.height));
  const Bitmap other = random_bitmap(draws, image.width, image.height, image.bands);
  const float amount = static_cast<float>(up_to(draws, 400)) / 100;
  std::vector<Bitmap> results{
      whole, kernels::blend(image, other, amount - 1), kernels::box_blur(image, amount, amount / 3, 3),
      kernels::convolve(image, {0.1F, 0.2F, -0.3F, 0, 0.7F, 0.1F, 0.1F, 0.2F, -0.1F}, 3),
      kernels::look_up(image, random_levels(draws, 256 * image.bands))};
  for (const Filter filter : {Filter::nearest, Filter::bilinear, Filter::bicubic}) {
    results.push_back(copy_of(other));
    kernels::warp(image, {0.8, 0.3, -amount, -0.3, 0.9, 2}, filter, results.back());
  }
  if (image.bands == 3) {
    results.insert(results.end(), {adjust_brightness(image, amount), adjust_contrast(image, amount),
                                   adjust_saturation(image, amount), shift_hue(image, seed % 256)});
  }
  std::vector<Levels> levels;
  std::ranges::transform(results, std::back_inserter(levels), levels_of);
  const Levels table = random_levels(draws, 256 * 4 * image.bands);
  for (const bool bypass_cache : {false, true}) {
    Levels& values = levels.emplace_back(4 * image.width * image.height * image.bands);
    kernels::write_planes(image, {std::as_bytes(std::span(table)), 4}, bypass_cache,
                          reinterpret_cast<std::byte*>(values.data()));
  }
  CHECK(levels.back() == levels[levels.size() - 2]);
  return levels;
}

/// Makes images that note the windows which they are asked for.
struct CountingSource {
  SharedImage next_image() {
    const auto compute = [this](const Rect& window) {
      areas.push_back(window.width * window.height);
      return black_bitmap(window.width, window.height, 3);
    };
    return std::make_shared<DeferredImage>(100, 100, 3, compute, history);
  }

  std::shared_ptr<ReadHistory> history = std::make_shared<ReadHistory>();
  std::vector<std::int64_t> areas;
};

TEST_CASE("the kernels that match Pillow give the same bytes with every instruction set") {
  const std::uint64_t seed = test::random_seed() / 2;
  for (std::uint64_t trial = seed; trial < seed + 150; ++trial) {
    test::require_same_on_every_target([&] { return results_of_all_kernels(trial); });
  }
}

TEST_CASE("a window of a deferred image equals that part of the whole") {
  common::Draws draws(test::random_seed());
  for (int trial = 0; trial < 1000; ++trial) {
    const std::uint64_t seed = draws.bits();
    const Bitmap whole = random_chain(seed)->read();
    const Rect part = random_part(draws, whole.width, whole.height);
    REQUIRE(levels_of(random_chain(seed)->read(part)) == levels_of(whole.window(part)));
  }
}

TEST_CASE("one view of an image computes only its window, and several views share one computation") {
  CountingSource source;
  const auto read_views = [&](int count) {
    const SharedImage image = source.next_image();
    for (int view = 0; view < count; ++view) mirror_later(crop_later(image, {view, 0, 10, 20}))->read();
  };
  for (const int views : {1, 5, 5, 1, 1}) read_views(views);
  CHECK(source.areas == std::vector<std::int64_t>{200, 200, 10000, 10000, 10000, 200});
}

}  // namespace
}  // namespace stoker::daemon

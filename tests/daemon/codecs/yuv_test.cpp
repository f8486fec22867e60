#include "common/random.hpp"
#include "daemon/codecs/video/yuv_kernels.hpp"
#include "tests/support/images/instruction_sets.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {
namespace {

/// A frame of noise, in a random one of the formats that the kernels take.
class NoiseFrame {
 public:
  explicit NoiseFrame(common::Draws& draws) {
    const auto side = [&] { return 2 * static_cast<std::int64_t>(1 + draws.below(70)); };
    frame_ = {.width = side(), .height = side(), .bits = draws.below(2) == 0 ? 8 : 10};
    frame_.half_width = draws.below(4) != 0;
    frame_.half_height = draws.below(4) != 0;
    const std::uint64_t mask = frame_.bits == 8 ? 0xffff : 0x3ff;
    for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
      planes_[plane].resize(frame_.width * frame_.height + daemon::Scratch::kSlack);
      for (std::uint16_t& value : planes_[plane]) value = static_cast<std::uint16_t>(draws.bits() & mask);
      frame_.planes[plane] = reinterpret_cast<const std::uint8_t*>(planes_[plane].data());
      frame_.row_bytes[plane] = 2 * frame_.width;
    }
  }

  [[nodiscard]] daemon::Rect whole() const { return {0, 0, frame_.width, frame_.height}; }

  /// Converts `window`, and returns the pixels of `part`, which lies within it.
  [[nodiscard]] std::vector<std::uint8_t> convert(const daemon::Rect& window,
                                                  const daemon::Rect& part) const {
    constexpr daemon::kernels::YuvMatrix kMatrix{16, 1.164, 1.793, -0.213, -0.533, 2.112};
    daemon::Scratch pixels;
    daemon::Scratch rows;
    const daemon::Raster raster = daemon::kernels::yuv_to_rgba8(frame_, kMatrix, window, pixels, rows);
    std::vector<std::uint8_t> bytes;
    for (std::int64_t y = 0; y < part.height; ++y) {
      const std::uint8_t* row = raster.at(part.left - window.left, part.top - window.top + y);
      bytes.insert(bytes.end(), row, row + part.width * daemon::kRgba8Bytes);
    }
    return bytes;
  }

 private:
  daemon::kernels::YuvFrame frame_;
  std::array<std::vector<std::uint16_t>, 3> planes_;
};

}  // namespace

TEST_CASE("a window of a YUV frame converts to that part of the whole") {
  common::Draws draws(random_seed());
  const auto below = [&](std::int64_t count) { return static_cast<std::int64_t>(draws.below(count)); };
  for (int trial = 0; trial < 300; ++trial) {
    const NoiseFrame frame(draws);
    const daemon::Rect whole = frame.whole();
    daemon::Rect window{below(whole.width) >> below(6), below(whole.height) >> below(6)};
    window.width = 1 + below(whole.width - window.left);
    window.height = 1 + below(whole.height - window.top);
    const bool same = frame.convert(window, window) == frame.convert(whole, window);
    REQUIRE(same);
  }
}

TEST_CASE("every instruction set converts YUV to the same bytes") {
  common::Draws draws(random_seed());
  for (int trial = 0; trial < 30; ++trial) {
    const NoiseFrame frame(draws);
    require_same_on_every_target([&] { return frame.convert(frame.whole(), frame.whole()); });
  }
}

}  // namespace stoker::test

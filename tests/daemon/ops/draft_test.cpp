#include "proto/text.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/images/encode.hpp"
#include "tests/support/support.hpp"

namespace stoker::test {
namespace {

Ops decoding(bool draft, const Ops& rest) {
  Ops ops{op("decode_image", draft ? "'draft': true, 'exif': true" : "'exif': true")};
  ops.insert(ops.end(), rest.begin(), rest.end());
  return ops;
}

double mean_difference(const Array& a, const Array& b) {
  REQUIRE(a.shape == b.shape);
  double sum = 0;
  for (std::size_t i = 0; i < a.bytes.size(); ++i) {
    sum += std::abs(static_cast<std::uint8_t>(a.bytes[i]) - static_cast<std::uint8_t>(b.bytes[i]));
  }
  return sum / static_cast<double>(a.bytes.size());
}

TEST_CASE("draft shows the same part of the image, at every shrink, sampling and orientation") {
  // These waves change by 2 levels a pixel on average, so a shift of one pixel of the file would show.
  const Array image = waves({601, 803, 3}, 0, 0);
  int orientation = 0;
  for (const auto& [across, down] : {std::pair{1, 1}, {2, 1}, {2, 2}, {1, 2}}) {
    for (const bool progressive : {false, true}) {
      const std::string file = encode_jpeg(image, {.luma_across = across,
                                                   .luma_down = down,
                                                   .progressive = progressive,
                                                   .exif = exif_with_orientation(++orientation, false),
                                                   .quality = 95});
      for (const int side : {200, 100, 60}) {
        const Ops ops{op("random_crop", "'size': 501"), op("resize", proto::concat("'size': ", side)),
                      op("random_flip")};
        CAPTURE(across, down, progressive, side);
        const double difference =
            mean_difference(run(decoding(true, ops), file, side), run(decoding(false, ops), file, side));
        CHECK(difference > 0);
        // At an eighth, libjpeg repeats the samples of chroma that is halved one way only.
        const bool coarse = side == 60 && across != down && (progressive || down == 2);
        CHECK(difference < (coarse ? 4 : 1.2));
      }
    }
  }
}

TEST_CASE("draft changes nothing where no resize halves both sides of a JPEG") {
  const Array image = noise({120, 160, 3}, random_seed());
  const auto same = [&](const Ops& ops, const std::string& file) {
    return run(decoding(true, ops), file) == run(decoding(false, ops), file);
  };
  const std::string jpeg = encode_jpeg(image);
  CHECK(same({}, jpeg));
  CHECK(same({op("center_crop", "'size': 20")}, jpeg));
  CHECK(same({op("resize", "'size': [61, 20]")}, jpeg));
  CHECK(same({op("resize", "'size': 20, 'interpolation': 'nearest'")}, jpeg));
  CHECK(same({op("resize", "'size': 20")}, encode_png(image)));
  CHECK_FALSE(same({op("resize", "'size': [60, 80]")}, jpeg));
}

}  // namespace
}  // namespace stoker::test

#include "common/cache_files.hpp"
#include "daemon/codecs/media_stores.hpp"
#include "tests/daemon/sources/source_fixture.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/images/encode.hpp"

namespace stoker::test {
namespace {

struct DecodedCacheFixture : SourceFixture {
  daemon::Chain cached(const Ops& ops, std::uint64_t budget = 1U << 30U) {
    return compile(ops, proto::FieldType::of_bytes(),
                   daemon::open_media_stores("photos", budget, true, heard));
  }

  static std::uint64_t decoded_bytes() {
    for (const common::CacheFile& file : common::list_cache_files()) {
      if (file.kind == common::kDecodedKind) return file.bytes;
    }
    return 0;
  }
};

TEST_CASE_METHOD(DecodedCacheFixture, "cache changes no byte, whatever the file and the ops") {
  const std::uint64_t seed = random_seed();
  const std::string turned = exif_with_orientation(7, false);
  Array deep = noise({70, 180, 1}, seed);
  deep = {proto::DType::uint16, {70, 90, 1}, deep.bytes};
  const std::vector<std::string> files{encode_jpeg(noise({171, 203, 3}, seed), {.exif = turned}),
                                       encode_jpeg(noise({70, 90, 3}, seed), {.progressive = true}),
                                       encode_jpeg(noise({70, 90, 1}, seed)),
                                       encode_png(noise({70, 90, 2}, seed)),
                                       encode_png(deep),
                                       encode_webp({noise({70, 90, 4}, seed)}, turned)};
  const std::string planes = op("layout", "'order': 'CHW'");
  const std::string normalize = op("normalize", "'mean': 0.4, 'std': 0.3");
  const std::vector<Ops> recipes{
      {},
      {planes},
      {op("random_crop", "'size': 60, 'padding': 4"), op("random_flip"), normalize, planes},
      {op("center_crop", "'size': 33"), normalize, planes},
      {op("random_resized_crop", "'size': 17"), op("random_flip"), normalize, planes},
      {op("resize", "'size': 100, 'interpolation': 'bicubic'")}};
  for (const char* options : {"'mode': 'RGB'", "'mode': 'L'", "'mode': 'RGBA'", "'mode': 'unchanged'",
                              "'exif': true", "'draft': true"}) {
    for (Ops ops : recipes) {
      ops.insert(ops.begin(), op("decode_image", options));
      daemon::Chain chain = cached(ops);
      for (std::size_t i = 0; i < 3 * files.size(); ++i) {
        CAPTURE(ops, i);
        REQUIRE(run(chain, as_sample(files[i / 3]), seed + i) == run(ops, files[i / 3], seed + i));
      }
    }
  }
  CHECK(decoded_bytes() > 500'000);
  CHECK(heard.warnings.empty());
}

TEST_CASE_METHOD(DecodedCacheFixture, "a full cache keeps what it has, within its size") {
  constexpr std::uint64_t kBudget = 100'000;
  daemon::Chain chain = cached({op("decode_image")}, kBudget);
  std::uint64_t when_full = 0;
  for (int i = 0; i < 10; ++i) {
    const Array image = noise({100, 100, 3}, i);
    CHECK(run(chain, as_sample(encode_png(image))) == image);
    if (i == 2) when_full = decoded_bytes();
  }
  CHECK(when_full > 90'000);
  CHECK(when_full <= kBudget);
  CHECK(decoded_bytes() == when_full);
}

TEST_CASE_METHOD(DecodedCacheFixture, "a bad file is as bad with a cache, each time") {
  const std::string file = encode_jpeg(noise({100, 100, 3}, 0));
  daemon::Chain chain = cached({op("decode_image"), op("center_crop", "'size': 8")});
  for (int i = 0; i < 2; ++i)
    CHECK_THROWS_WITH(run(chain, as_sample(file.substr(0, file.size() - 300))), has("cut short"));
}

TEST_CASE_METHOD(DecodedCacheFixture, "a cache that cannot be had warns, and images decode all the same") {
  const Array image = noise({20, 20, 3}, 0);
  cached({op("decode_image")}, std::uint64_t{1} << 60U);
  CHECK_THAT(heard.warnings.at(0), has("has room for only"));
  std::filesystem::remove_all(cache);
  write_file(cache, "in the way");
  daemon::Chain chain = cached({op("decode_image")});
  CHECK_THAT(heard.warnings.at(1), has("cannot write to") && has(cache));
  CHECK(run(chain, as_sample(encode_png(image))) == image);
}

}  // namespace
}  // namespace stoker::test

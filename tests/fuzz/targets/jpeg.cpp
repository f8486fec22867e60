// An input is a byte that chooses the windows, and then a JPEG.

#include "daemon/cache/directory.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/support/images/encode.hpp"
#include "tests/support/images/jpeg_peers.hpp"
#include "tests/support/support.hpp"

namespace stoker::fuzz::jpeg_target {
namespace {

std::vector<std::string> seeds() {
  std::vector<std::string> inputs;
  for (int i = 0; i < 16; ++i) {
    const test::JpegOptions options{.luma_across = i % 4 == 0 ? 1 : 2,
                                    .luma_down = i % 4 < 2 ? 1 : 2,
                                    .restart_interval = i / 4 % 2 == 0 ? 0U : 2U,
                                    .quality = i % 3 == 0 ? 100 : 70,
                                    .fitted_codes = i >= 8};
    inputs.push_back(static_cast<char>(i) +
                     test::encode_jpeg(test::waves({37, 53, i % 4 == 3 ? 1 : 3}, 4 * i, i), options));
  }
  return inputs;
}

bool run(std::string_view input) {
  static const test::TempDir folder;
  const test::ScopedVariable cache("STOKER_CACHE_DIR", folder.path().string());
  common::Draws draws(take_byte(input));
  // Only a large JPEG gets a seek index, and bytes after its end count towards its size.
  const std::string file = std::string(input).append(16 << 10, '\0');
  const auto frame = test::frame_of(file);
  if (!frame || frame->width * frame->height > 1 << 18) return false;

  std::filesystem::remove(daemon::cache_path("seek", "fuzz"));
  daemon::Store indexes({"seek", 1, "fuzz"});
  const auto whole = test::decode_with_own(*frame, {0, 0, frame->width, frame->height}, &indexes);
  if (!whole) return false;
  const auto expected = test::decode_with_library(file);
  STOKER_CHECK(expected && (whole == expected || !test::has_tame_coefficients(file)));

  for (const std::int64_t shrink : {1, 2 << draws.below(3)}) {
    const std::int64_t width = daemon::divide_up(frame->width, shrink);
    const std::int64_t height = daemon::divide_up(frame->height, shrink);
    const daemon::Rect window = test::random_window(width, height, draws);
    const test::Array part =
        test::cut(test::decode_with_own(*frame, {0, 0, width, height}, nullptr, shrink).value(), window);
    STOKER_CHECK(test::decode_with_own(*frame, window, &indexes, shrink) == part);
    STOKER_CHECK(test::decode_with_own(*frame, window, nullptr, shrink) == part);
  }
  return true;
}

const Target target{"jpeg", seeds, run};

}  // namespace

}  // namespace stoker::fuzz::jpeg_target

// An input is an EXIF block.

#include "daemon/codecs/image/exif.hpp"

#include "tests/fuzz/target.hpp"
#include "tests/support/images/encode.hpp"

namespace stoker::fuzz::exif_target {
namespace {

std::vector<std::string> seeds() {
  return {test::exif_with_orientation(6, true),
          std::string("Exif\0\0", 6) + test::exif_with_orientation(3, false)};
}

bool run(std::string_view input) {
  // A copy of the exact size lets the sanitizer see a read past its end.
  const std::vector<std::uint8_t> block(input.begin(), input.end());
  return !daemon::Orientation::from_exif(block).upright();
}

const Target target{"exif", seeds, run};

}  // namespace
}  // namespace stoker::fuzz::exif_target

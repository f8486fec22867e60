#include "proto/text.hpp"

#include "tests/support/catch.hpp"

namespace stoker {

TEST_CASE("sizes are read as people write them") {
  CHECK(proto::parse_bytes("8GiB") == std::uint64_t{8} << 30U);
  CHECK(proto::parse_bytes("8g") == std::uint64_t{8} << 30U);
  CHECK(proto::parse_bytes("1.5 TB") == 1'500'000'000'000);
  CHECK(proto::parse_bytes("512Mi") == 512 << 20);
  CHECK(proto::parse_bytes("4096") == 4096);
  for (const char* bad : {"", "GiB", "-1GiB", "8 gigs", "nan", "1e30", "8,5GB"})
    CHECK_FALSE(proto::parse_bytes(bad));
}

TEST_CASE("any bytes can be printed") {
  CHECK(proto::printable("é\n€😀") == "é\n€😀");
  CHECK(proto::printable("\033[2J\xff\xc2\x9b\xed\xa0\x80\xe2\x82") ==
        R"(\x1b[2J\xff\xc2\x9b\xed\xa0\x80\xe2\x82)");
}

}  // namespace stoker

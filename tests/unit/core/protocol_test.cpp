#include <stoker/stoker.hpp>

#include "client/src/api/encoding.hpp"
#include "client/src/queue/batch_data.hpp"
#include "common/channel.hpp"
#include "common/ring/ring.hpp"
#include "common/socket.hpp"
#include "proto/spec.hpp"
#include "proto/version.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/frames.hpp"

namespace stoker {
namespace {

using common::Channel;
using proto::kProtocolVersion;
using test::frame;
using test::frame_header;
using test::has;

std::pair<Channel, Channel> channel_pair() {
  auto [one, other] = common::socket_pair();
  return {Channel(std::move(one)), Channel(std::move(other))};
}

}  // namespace

TEST_CASE("messages keep their bytes, their order and their own descriptors") {
  auto [sender, receiver] = channel_pair();
  const std::string large(3'000'000, '\xff');
  sender.send(proto::Warning{large});
  sender.send(proto::Stop{true}, std::array{0, 1});
  std::vector<common::Received> received;
  while (received.size() < 2) {
    sender.flush();
    if (auto next = receiver.try_receive()) received.push_back(*std::move(next));
  }
  CHECK((std::get<proto::Warning>(received[0].message).text == large));
  CHECK(received[0].fds.empty());
  CHECK(std::get<proto::Stop>(received[1].message).force);
  CHECK(received[1].fds.size() == 2);
}

TEST_CASE("what is not a message is refused with the reason") {
  const std::string deep(50000, '\x91');
  using Row = std::pair<std::string, std::string>;
  for (const auto& [bytes, reason] :
       {Row{"GET / HTTP/1.1\r\n", "does not speak"}, Row{frame_header(99, 0), "version 99"},
        Row{frame_header(kProtocolVersion, 1U << 30U), "past the limit"}, Row{frame(deep), "nests deeper"},
        Row{frame("\x92\x7f\xc0"), "no known type"}, Row{frame("\x92\x01\xc0"), "malformed"}}) {
    auto [sender, receiver] = channel_pair();
    REQUIRE(common::write_all(sender.fd(), bytes));
    CHECK_THROWS_WITH(receiver.try_receive(), has(reason));
  }
}

TEST_CASE("a spec file is read as people save it") {
  const std::string clean = R"({"source": {"kind": "idx"}, "batch_size": 7})";
  std::string utf16 = "\xff\xfe";
  for (const char c : clean) utf16 += {c, '\0'};
  for (const std::string& text :
       {clean, "\xef\xbb\xbf" + clean, utf16, "// mine\r\n" + clean + "\r\n",
        std::string(R"({"version": 1, "source": {}, "batch_size": 7.0, "workers": null})")}) {
    CHECK(Spec::from_json(text).batch_size == 7);
  }
}

TEST_CASE("a spec file's share_timeout reaches the daemon, also where it is infinite") {
  const auto sent = [](const std::string& value) {
    const Spec spec =
        Spec::from_json(R"({"source": {}, "batch_size": 1, "share": "s", "share_timeout": )" + value + "}");
    const proto::Join join{0, proto::read_spec(client::to_document(spec)).share_timeout};
    return std::get<proto::Join>(proto::decode(proto::encode(join))).share_timeout;
  };
  CHECK(sent("12.5") == 12.5);
  CHECK(sent(R"("inf")") == std::numeric_limits<double>::infinity());
  CHECK_FALSE(sent(R"("auto")").has_value());
  CHECK_FALSE(sent("null").has_value());
}

TEST_CASE("a spec that is wrong says where") {
  using Row = std::pair<std::string, std::string>;
  for (const auto& [text, reason] :
       {Row{"{\n\"source\": }", "line 2"}, Row{"[]", "must be a JSON object"},
        Row{std::string(9999, '['), "nests deeper"},
        Row{R"({"seed": 1, "seed": 2})", R"("seed" is given twice)"},
        Row{R"({"version": 2, "new": 1})", "upgrade"},
        Row{R"({"source": {}, "batch_size": "8"})",
            R"(batch_size must be a whole number from 1 to 16777216, not "8")"},
        Row{R"({"source": {}, "batch_size": 8, "shuffle": "no"})", "shuffle must be true or false"},
        Row{R"({"source": {}, "batch_size": 8, "ops": [{"op": "resize"}]})", "mapping from field names"}}) {
    CHECK_THROWS_AS(Spec::from_json(text), SpecError);
    CHECK_THROWS_WITH(Spec::from_json(text), has(reason));
  }
}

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

TEST_CASE("a slot that a worker scribbled on is refused, not read") {
  const common::Ring ring = common::Ring::create({1, 1, 1, 1024}, 0);
  common::Extents extents(ring, false);
  const common::Mapping slot = extents.at_least(0, 1000, 0);
  auto queue = std::make_shared<proto::Opened>();
  queue->fields = {{"data", proto::FieldType::of_bytes()}};
  const auto read = [&](const proto::Part& part, proto::Manifest manifest) {
    new (slot.data.get() + 128) proto::Part(part);
    return client::read_slot(queue, {{.rows = 1}, {0}}, slot, manifest, false);
  };
  CHECK(read({64, 0, proto::DType::uint8, {64}}, {128, 1})->parts.size() == 1);
  CHECK_THROWS_AS(read({64, 0, proto::DType::uint8, {64}}, {128, 1U << 20U}), proto::BadMessage);
  CHECK_THROWS_AS(read({64, 0, proto::DType::uint8, {65536}}, {128, 1}), proto::BadMessage);
  CHECK_THROWS_AS(read({64, 0, proto::DType::uint8, {INT64_MAX, 4}}, {128, 1}), proto::BadMessage);
  CHECK_THROWS_AS(read({64, 1, proto::DType::uint8, {64}}, {128, 1}), proto::BadMessage);
  ring.slot(0).extent = proto::Extent{1U << 30U, 65536}.pack();
  CHECK_THROWS_AS(extents.of(0), proto::BadMessage);
}

}  // namespace stoker

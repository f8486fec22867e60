#include "common/channel.hpp"

#include "common/socket.hpp"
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

}  // namespace stoker

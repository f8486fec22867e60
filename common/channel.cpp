#include "common/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cmath>
#include <cstring>

#include "common/errors.hpp"
#include "common/socket.hpp"
#include "proto/version.hpp"

namespace stoker::common {
namespace {

using proto::concat;
using proto::FrameHeader;

void check(const FrameHeader& header) {
  if (header.magic != FrameHeader::kMagic) throw proto::BadMessage("it does not speak Stoker's protocol");
  if (header.version != proto::kProtocolVersion) {
    throw WrongVersion(concat("it speaks version ", header.version, " of the protocol, and this is Stoker ",
                              proto::kVersion, " with version ", proto::kProtocolVersion));
  }
  if (header.bytes > proto::kMaxMessageBytes) {
    throw proto::BadMessage(concat("a message of ", proto::format_bytes(header.bytes),
                                   " is past the limit of ", proto::format_bytes(proto::kMaxMessageBytes)));
  }
}

}  // namespace

void Channel::send(const proto::Message& message, std::span<const int> fds) {
  STOKER_CHECK(fds.size() <= kMaxFds);
  const std::string body = proto::encode(message);
  const FrameHeader header{FrameHeader::kMagic, proto::kProtocolVersion,
                           static_cast<std::uint32_t>(std::min<std::size_t>(body.size(), UINT32_MAX))};
  check(header);
  outbox_.push_back(
      {std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + body, {fds.begin(), fds.end()}});
  flush();
}

bool Channel::flush() {
  while (!outbox_.empty()) {
    Outgoing& next = outbox_.front();
    const ssize_t count = send_some(fd(), std::string_view(next.bytes).substr(next.sent), next.fds);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (count < 0) {
      // Both ends then see the end of the connection, after the messages that have already arrived.
      ::shutdown(fd(), SHUT_RDWR);
      outbox_.clear();
      break;
    }
    next.fds.clear();
    next.sent += static_cast<std::size_t>(count);
    if (next.sent == next.bytes.size()) outbox_.pop_front();
  }
  return true;
}

bool Channel::fill(std::size_t bytes) {
  // The inbox grows as bytes arrive, so that a false header cannot force a large allocation.
  constexpr std::size_t kStep = 65536;
  while (inbox_.size() < bytes && !ended_) {
    const std::size_t had = inbox_.size();
    inbox_.resize(std::min(bytes, had + kStep));
    const ssize_t count = receive_some(fd(), std::span(inbox_).subspan(had), inbox_fds_);
    inbox_.resize(had + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    ended_ = count <= 0;
    if (ended_) return false;
  }
  return inbox_.size() >= bytes;
}

std::optional<Received> Channel::try_receive() {
  FrameHeader header;
  if (!fill(sizeof(header))) return std::nullopt;
  std::memcpy(&header, inbox_.data(), sizeof(header));
  check(header);
  if (!fill(sizeof(header) + header.bytes)) return std::nullopt;
  const std::string frame = std::exchange(inbox_, {});
  return Received{proto::decode(std::string_view(frame).substr(sizeof(header))),
                  std::exchange(inbox_fds_, {})};
}

std::optional<Received> Channel::receive(Seconds limit) {
  if (auto received = try_receive(); received || ended_) return received;
  pollfd watch{fd(), static_cast<short>(flush() ? POLLIN : POLLIN | POLLOUT), 0};
  ::poll(&watch, 1, static_cast<int>(std::ceil(limit.count() * 1000)));
  return try_receive();
}

}  // namespace stoker::common

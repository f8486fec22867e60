#include "common/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cmath>
#include <cstring>

#include "common/errors.hpp"
#include "proto/version.hpp"

namespace stoker::common {
namespace {

using proto::concat;
using proto::FrameHeader;

constexpr std::size_t kMaxFds = 8;

/// The arguments of one sendmsg or recvmsg.
struct SocketCall {
  SocketCall(char* data, std::size_t size) : vector{data, size} {
    header.msg_iov = &vector;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMaxFds * sizeof(int))> control{};
  iovec vector;
  msghdr header{};
};

void attach(msghdr& header, const std::vector<int>& fds) {
  header.msg_controllen = fds.empty() ? 0 : CMSG_SPACE(fds.size() * sizeof(int));
  cmsghdr* control = CMSG_FIRSTHDR(&header);
  if (control == nullptr) return;
  control->cmsg_level = SOL_SOCKET;
  control->cmsg_type = SCM_RIGHTS;
  control->cmsg_len = CMSG_LEN(fds.size() * sizeof(int));
  std::memcpy(CMSG_DATA(control), fds.data(), fds.size() * sizeof(int));
}

void detach(const msghdr& header, std::vector<Fd>& fds) {
  const cmsghdr* control = CMSG_FIRSTHDR(&header);
  if (control == nullptr || control->cmsg_type != SCM_RIGHTS) return;
  for (std::size_t at = 0; at < control->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(control) + at, sizeof(int));
    fds.emplace_back(fd);
  }
}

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
    SocketCall call(next.bytes.data() + next.sent, next.bytes.size() - next.sent);
    attach(call.header, next.fds);
    const ssize_t count = ::sendmsg(fd(), &call.header, MSG_DONTWAIT | MSG_NOSIGNAL);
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
    SocketCall call(inbox_.data() + had, inbox_.size() - had);
    const ssize_t count = ::recvmsg(fd(), &call.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    inbox_.resize(had + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    ended_ = count <= 0;
    if (ended_) return false;
    detach(call.header, inbox_fds_);
    if ((call.header.msg_flags & MSG_CTRUNC) != 0 || inbox_fds_.size() > kMaxFds) {
      throw proto::BadMessage("a message came with more descriptors than can be taken");
    }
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

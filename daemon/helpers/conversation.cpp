#include "daemon/helpers/conversation.hpp"

#include <poll.h>

#include <array>
#include <cerrno>
#include <nlohmann/json.hpp>

#include "common/socket.hpp"
#include "daemon/cache/bytes.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {

void Conversation::send(const proto::Document& header, std::initializer_list<std::string_view> payload,
                        std::span<const int> descriptors) {
  const std::string text = header.json().dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  std::array<std::uint64_t, 2> sizes{text.size(), 0};
  for (const std::string_view piece : payload) sizes[1] += piece.size();
  // A small message goes in one piece, so that it wakes the helper once.
  constexpr std::size_t kLargestJoined = std::size_t{16} << 10U;
  std::string joined = std::string(bytes_of(sizes)) + text;
  if (sizes[1] <= kLargestJoined) {
    for (const std::string_view piece : payload) joined += piece;
  }
  send_bytes(joined, descriptors);
  if (sizes[1] <= kLargestJoined) return;
  for (const std::string_view piece : payload) send_bytes(piece);
}

void Conversation::send_bytes(std::string_view bytes, std::span<const int> descriptors) {
  while (!bytes.empty()) {
    const std::ptrdiff_t sent = common::send_some(socket_.get(), bytes, descriptors);
    if (sent <= 0) {
      wait_after(sent, POLLOUT);
      continue;
    }
    bytes.remove_prefix(sent);
    descriptors = {};
  }
}

Conversation::Message Conversation::receive() {
  std::vector<common::Fd> descriptors;
  std::array<std::uint64_t, 2> sizes{};
  receive_bytes({reinterpret_cast<char*>(sizes.data()), sizeof(sizes)}, descriptors);
  std::string text(sizes[0], '\0');
  receive_bytes(text, descriptors);
  if (payload_.size() < sizes[1]) payload_.resize(sizes[1]);
  receive_bytes(std::span(payload_).first(sizes[1]), descriptors);
  const proto::Document header(nlohmann::json::parse(text));
  if (const auto error = header["error"].text()) throw proto::BadSpec(*error);
  return {
      header, {payload_.data(), sizes[1]}, descriptors.empty() ? common::Fd() : std::move(descriptors[0])};
}

void Conversation::receive_bytes(std::span<char> out, std::vector<common::Fd>& descriptors) {
  while (!out.empty()) {
    const std::ptrdiff_t count = common::receive_some(socket_.get(), out, descriptors);
    if (count <= 0) {
      wait_after(count, POLLIN);
      continue;
    }
    out = out.subspan(count);
  }
}

void Conversation::wait_after(std::ptrdiff_t result, short event) const {
  if (result == 0 || (errno != EAGAIN && errno != EINTR)) throw HelperEnded();
  constexpr int kMilliseconds = 100;
  pollfd watch{socket_.get(), event, 0};
  if (::poll(&watch, 1, kMilliseconds) == 0 && on_idle_) on_idle_();
}

}  // namespace stoker::daemon

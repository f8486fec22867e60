#pragma once

#include <functional>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "common/fd.hpp"
#include "proto/document.hpp"

namespace stoker::daemon {

/// The helper has closed a conversation before its end, which it does only by dying.
class HelperEnded : public std::runtime_error {
 public:
  HelperEnded() : std::runtime_error("a helper process has ended") {}
};

/// One connection to a helper process, for one thread. A message has a JSON header, a payload of bytes, and
/// descriptors. stoker_helpers/conversation.py is the other end.
class Conversation {
 public:
  struct Message {
    proto::Document header;
    std::string_view payload;  ///< It is aligned to 8 bytes, and stays valid until the next receive().
    common::Fd descriptor;
  };

  /// `on_idle` is called about ten times a second while the conversation waits, and may throw.
  Conversation(common::Fd socket, std::function<void()> on_idle)
      : socket_(std::move(socket)), on_idle_(std::move(on_idle)) {}

  /// The payload is the pieces in turn. Throws HelperEnded.
  void send(const proto::Document& header, std::initializer_list<std::string_view> payload = {},
            std::span<const int> descriptors = {});
  /// Throws HelperEnded, or BadSpec with the text of a header that has the member "error".
  Message receive();
  /// Sends bytes outside any message.
  void send_bytes(std::string_view bytes, std::span<const int> descriptors = {});

  /// Says that some work has been completed, which will not be repeated if the helper dies.
  void note_progress() { has_progressed_ = true; }
  [[nodiscard]] bool has_progressed() const { return has_progressed_; }

 private:
  void receive_bytes(std::span<char> out, std::vector<common::Fd>& descriptors);
  /// Takes the result of a send or a receive that has moved no byte. It waits a moment for `event`, or throws
  /// HelperEnded.
  void wait_after(std::ptrdiff_t result, short event) const;

  common::Fd socket_;
  std::function<void()> on_idle_;
  std::vector<char> payload_;
  bool has_progressed_ = false;
};

}  // namespace stoker::daemon

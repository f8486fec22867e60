#include "daemon/supervisor/notify.hpp"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
#include <cstring>

#include "common/fd.hpp"
#include "common/paths.hpp"
#include "daemon/supervisor/log.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// Returns 0 or an errno. `name` is an absolute path, or "@" and a name in the abstract namespace.
int send_datagram(const std::string& name, std::string_view bytes) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (!name.starts_with('/') && !name.starts_with('@')) return EAFNOSUPPORT;
  if (name.size() > sizeof(address.sun_path)) return ENAMETOOLONG;
  name.copy(address.sun_path, name.size());
  if (name.starts_with('@')) address.sun_path[0] = '\0';
  // An abstract name has no terminator: every byte within this length is a part of it.
  const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name.size());

  const common::Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  // The manager may be busy, so the send waits, but only for a limited time.
  const timeval timeout{.tv_sec = 5, .tv_usec = 0};
  if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) != 0)
    return errno;
  const auto* target = reinterpret_cast<const sockaddr*>(&address);
  while (::sendto(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL, target, length) < 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

}  // namespace

void notify_service_manager(std::string_view state) {
  const auto name = common::environment("NOTIFY_SOCKET");
  if (!name) return;
  if (const int error = send_datagram(*name, state); error != 0) {
    log_warning(
        proto::concat("cannot send ", state, " to NOTIFY_SOCKET ", *name, ": ", std::strerror(error)));
  }
}

}  // namespace stoker::daemon

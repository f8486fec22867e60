#include "common/socket.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "common/errors.hpp"
#include "common/random.hpp"
#include "proto/errors.hpp"
#include "proto/text.hpp"

namespace stoker::common {
namespace {

namespace fs = std::filesystem;

using ConnectOrBind = int (*)(int, const sockaddr*, socklen_t);

/// Makes a socket, and connects or binds it.
Fd socket_named(const std::string& name, ConnectOrBind call) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (name.size() >= sizeof(address.sun_path)) {
    errno = ENAMETOOLONG;
    return {};
  }
  name.copy(address.sun_path, name.size());
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (socket && call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) != 0) {
    socket.reset();
  }
  return socket;
}

Fd socket_at(const fs::path& path, ConnectOrBind call) {
  if (path.native().size() < sizeof(sockaddr_un::sun_path)) return socket_named(path, call);
  const Fd directory(::open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!directory) return {};
  return socket_named(proto::concat("/proc/self/fd/", directory.get(), "/", path.filename().string()), call);
}

/// Returns the name of a path's alias. It also depends on the root directory and the namespaces, because
/// containers and chroots can share abstract sockets while one path names different files in each.
std::string alias_of(const fs::path& path) {
  std::uint64_t key = derive(::geteuid(), path.lexically_normal().native());
  for (const char* file : {"/", "/proc/self/ns/mnt", "/proc/self/ns/pid"}) {
    struct stat info {};
    ::stat(file, &info);
    key = derive(derive(key, info.st_dev), info.st_ino);
  }
  return proto::concat('\0', "stoker-", std::hex, key);
}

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

void attach(msghdr& header, std::span<const int> fds) {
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

}  // namespace

Fd connect_to(const fs::path& path) { return socket_at(path, ::connect); }

Fd connect_to_alias(const fs::path& path) {
  Fd socket = socket_named(alias_of(path), ::connect);
  if (socket && peer_of(socket.get()).uid != ::geteuid()) socket.reset();
  return socket;
}

Fd listen_at_alias(const fs::path& path) {
  Fd socket = socket_named(alias_of(path), ::bind);
  if (socket && ::listen(socket.get(), SOMAXCONN) != 0) socket.reset();
  return socket;
}

Fd listen_at(const fs::path& path) {
  if (fs::is_socket(fs::symlink_status(path))) fs::remove(path);
  Fd socket = socket_at(path, ::bind);
  if (!socket || ::chmod(path.c_str(), 0600) != 0 || ::listen(socket.get(), SOMAXCONN) != 0) {
    throw_errno("cannot listen at " + path.string());
  }
  return socket;
}

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw_errno("cannot make a pair of sockets");
  }
  return {Fd(ends[0]), Fd(ends[1])};
}

std::ptrdiff_t send_some(int socket, std::string_view bytes, std::span<const int> fds) {
  SocketCall call(const_cast<char*>(bytes.data()), bytes.size());
  attach(call.header, fds);
  return ::sendmsg(socket, &call.header, MSG_DONTWAIT | MSG_NOSIGNAL);
}

std::ptrdiff_t receive_some(int socket, std::span<char> out, std::vector<Fd>& fds) {
  SocketCall call(out.data(), out.size());
  const ssize_t count = ::recvmsg(socket, &call.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count <= 0) return count;
  detach(call.header, fds);
  if ((call.header.msg_flags & MSG_CTRUNC) != 0 || fds.size() > kMaxFds)
    throw proto::BadMessage("a message came with more descriptors than can be taken");
  return count;
}

ucred peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) throw_errno("cannot identify a peer");
  return peer;
}

}  // namespace stoker::common

#include "common/socket.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "common/errors.hpp"
#include "common/random.hpp"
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

ucred peer_of(int socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) throw_errno("cannot identify a peer");
  return peer;
}

}  // namespace stoker::common

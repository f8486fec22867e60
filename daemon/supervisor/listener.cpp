#include "daemon/supervisor/listener.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/errors.hpp"
#include "common/socket.hpp"
#include "daemon/supervisor/log.hpp"
#include "proto/messages.hpp"

namespace stoker::daemon {
namespace {

namespace fs = std::filesystem;
using common::Fd;
using proto::concat;

/// Makes the socket's directory, and throws if another user could replace the socket in it. A sticky
/// directory such as /tmp is safe.
void prepare_directory(const fs::path& directory) {
  std::error_code ignored;
  fs::create_directories(directory.parent_path(), ignored);
  struct stat info {};
  if ((::mkdir(directory.c_str(), 0700) != 0 && errno != EEXIST) || ::stat(directory.c_str(), &info) != 0) {
    common::throw_errno(concat("cannot make ", directory.string(), " for the socket"));
  }
  const bool trusted = info.st_uid == ::geteuid() || info.st_uid == 0;
  if (!trusted || ((info.st_mode & S_IWOTH) != 0 && (info.st_mode & S_ISVTX) == 0)) {
    throw std::runtime_error(concat(directory.string(),
                                    " is open to another user: set STOKER_SOCKET to a path in a "
                                    "directory of your own"));
  }
}

Fd take_lock(const fs::path& path, const fs::path& socket) {
  for (;;) {
    Fd file = Fd::checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600),
                          concat("cannot open ", path.string()));
    if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) throw std::runtime_error(concat(proto::kAlreadyRunning, socket.string()));
      common::throw_errno(concat("cannot lock ", path.string()));
    }
    // A daemon that was exiting may have removed the file between the open and the lock.
    struct stat info {};
    if (::fstat(file.get(), &info) != 0 || info.st_nlink > 0) return file;
  }
}

/// Returns whether the path still names the open file.
bool leads_to(const fs::path& path, const Fd& file) {
  struct stat named {};
  struct stat held {};
  return ::lstat(path.c_str(), &named) == 0 && ::fstat(file.get(), &held) == 0 &&
         named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

}  // namespace

/// Passes the connections of one listening socket to the listener.
class Listener::Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(Listener& listener, Fd socket)
      : listener_(listener), socket_(std::move(socket)), watch_(listener.loop_, socket_.get()) {
    await_connection();
  }

 private:
  void await_connection() {
    watch_.when_readable([this] { shared_from_this()->accept(); });
  }

  void accept() {
    Fd connection(::accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!connection && errno != EAGAIN) {
      // The process is probably out of descriptors. The connection stays in the backlog, so trying again at
      // once would spin.
      return listener_.loop_.after(common::Seconds(0.1), [weak = weak_from_this()] {
        if (const auto self = weak.lock()) self->await_connection();
      });
    }
    await_connection();
    if (connection) listener_.on_accepted(std::move(connection));
  }

  Listener& listener_;
  Fd socket_;
  EventLoop::Watch watch_;
};

Listener::Listener(EventLoop& loop, fs::path path, OnConnection on_connection)
    : loop_(loop),
      path_(std::move(path)),
      lock_path_(concat(path_.string(), ".lock")),
      on_connection_(std::move(on_connection)) {
  // The alias is bound first, because a running daemon still holds it even if its lock file has been deleted.
  if (Fd alias = common::listen_at_alias(path_)) {
    by_alias_ = std::make_shared<Acceptor>(*this, std::move(alias));
  } else if (common::connect_to_alias(path_)) {
    throw std::runtime_error(concat(proto::kAlreadyRunning, path_.string()));
  }
  make_files();
}

Listener::~Listener() {
  if (leads_to(path_, socket_file_)) ::unlink(path_.c_str());
  if (leads_to(lock_path_, lock_)) ::unlink(lock_path_.c_str());
}

void Listener::make_files() {
  if (leads_to(lock_path_, lock_) && leads_to(path_, socket_file_)) return;
  prepare_directory(path_.parent_path());
  if (!leads_to(lock_path_, lock_)) lock_ = take_lock(lock_path_, path_);
  if (leads_to(path_, socket_file_)) return;
  by_path_ = std::make_shared<Acceptor>(*this, common::listen_at(path_));
  socket_file_ = common::open_file(path_.c_str(), O_PATH | O_NOFOLLOW);
}

void Listener::on_accepted(Fd connection) {
  try {
    make_files();
  } catch (const std::exception& error) {
    log_warning(concat("the socket's files have been deleted, and cannot be made again: ", error.what()));
  }
  on_connection_(std::move(connection));
}

}  // namespace stoker::daemon

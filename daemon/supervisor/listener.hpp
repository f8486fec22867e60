#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "common/fd.hpp"
#include "daemon/supervisor/event_loop.hpp"

namespace stoker::daemon {

/// Owns the daemon's socket, and the lock file that keeps other daemons from binding it. The destructor
/// removes both files. If something deletes them earlier, clients connect through the socket's alias (see
/// common/socket.hpp), and the listener then makes the files again.
class Listener {
 public:
  using OnConnection = std::function<void(common::Fd)>;

  /// Makes the socket's directory if it is missing. Throws if it cannot listen, for example because another
  /// daemon has the socket.
  Listener(EventLoop& loop, std::filesystem::path path, OnConnection on_connection);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

 private:
  class Acceptor;

  /// Makes whichever of the directory, the lock and the socket is missing.
  void make_files();
  void on_accepted(common::Fd connection);

  EventLoop& loop_;
  std::filesystem::path path_;
  std::filesystem::path lock_path_;
  OnConnection on_connection_;
  common::Fd lock_;
  common::Fd socket_file_;  ///< The file that the socket was bound to, which may have been deleted since.
  std::shared_ptr<Acceptor> by_path_;
  std::shared_ptr<Acceptor> by_alias_;
};

}  // namespace stoker::daemon

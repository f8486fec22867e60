#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "common/fd.hpp"
#include "daemon/supervisor/event_loop.hpp"

namespace stoker::daemon {

/// The daemon's socket, and the lock that makes it this daemon's for life. It removes both files at the end.
/// If they are deleted sooner, clients come by the socket's alias, and it makes the files again.
class Listener {
 public:
  using OnConnection = std::function<void(common::Fd)>;

  /// Makes the socket's directory if need be. Throws if it cannot listen, as where another daemon does.
  Listener(EventLoop& loop, std::filesystem::path path, OnConnection on_connection);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

 private:
  class Acceptor;

  /// Makes whichever of the directory, the lock and the socket is missing.
  void make_files();
  void take(common::Fd connection);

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

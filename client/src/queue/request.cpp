#include "client/src/queue/request.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "client/src/api/errors.hpp"
#include "client/src/order/ranks.hpp"
#include "client/src/queue/share_identity.hpp"
#include "common/errors.hpp"
#include "common/resources.hpp"
#include "common/spawn.hpp"

namespace stoker::client {
namespace {

using common::Fd;

/// A standard stream that was closed may since have been reused for anything, but then it is close-on-exec.
Fd copy_of_stream(int fd) {
  if (::fcntl(fd, F_GETFD) == 0) return Fd::copy_of(fd);
  return Fd::checked(::open("/dev/null", O_WRONLY | O_CLOEXEC), "cannot open /dev/null");
}

Fd locked_file() {
  Fd file = Fd::checked(::memfd_create("stoker-life", MFD_CLOEXEC), "cannot make a lock");
  struct flock lock {};
  lock.l_type = F_WRLCK;
  if (::fcntl(file.get(), F_SETLK, &lock) != 0) common::throw_errno("cannot take a lock");
  return file;
}

}  // namespace

void use_interpreter(const Interpreter& interpreter, OpenRequest& request) {
  const std::shared_ptr<Snapshot>& snapshot = interpreter.snapshot;
  request.open.command = interpreter.command;
  request.open.snapshot = snapshot ? std::optional(snapshot->ids()) : std::nullopt;
  request.open.closes_gracefully = interpreter.closes_gracefully;
  request.snapshot = snapshot;
  request.fds.resize(proto::Open::job);
  request.fds.push_back(Fd::copy_of(snapshot ? snapshot->socket() : interpreter.job));
  request.fds.push_back(Fd::copy_of(interpreter.modules));
  for (const std::string& setting : interpreter.environment) {
    const std::string name = setting.substr(0, setting.find('=') + 1);
    std::erase_if(request.open.environment, [&](const std::string& each) { return each.starts_with(name); });
    request.open.environment.push_back(setting);
  }
}

OpenRequest make_request(const proto::Document& spec, const Interpreter* interpreter) {
  return with_public_errors([&] {
    OpenRequest request{proto::read_spec(spec), {}, {}};
    request.open.spec = spec;
    request.open.cpus = common::cpu_affinity();
    request.open.workers = request.spec.workers
                               ? *request.spec.workers
                               : share_of_cpus(common::Resources().usable_cpus(request.open.cpus.size()));
    request.open.environment = common::current_environment();
    request.fds.resize(proto::Open::job);
    request.fds[proto::Open::output] = copy_of_stream(STDOUT_FILENO);
    request.fds[proto::Open::errors] = copy_of_stream(STDERR_FILENO);
    request.fds[proto::Open::directory] =
        Fd::checked(::open(".", O_PATH | O_DIRECTORY | O_CLOEXEC), "cannot open the working directory");
    request.fds[proto::Open::liveness_lock] = locked_file();
    if (interpreter != nullptr) use_interpreter(*interpreter, request);
    if (request.spec.share)
      request.open.share =
          share_for(request.spec, interpreter != nullptr ? interpreter->identity : proto::Document());
    return request;
  });
}

}  // namespace stoker::client

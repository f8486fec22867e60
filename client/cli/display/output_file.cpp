#include "client/cli/display/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <stoker/errors.hpp>

#include "client/cli/display/terminal.hpp"
#include "common/fd.hpp"
#include "proto/text.hpp"

namespace stoker::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path, int error) {
  throw Error(proto::concat("cannot write ", one_line(path.string()), ": ", std::strerror(error)));
}

bool is_stream(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

fs::path target_of(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(path), error);
  if (error) fail_to_write(path, error.value());
  return target;
}

/// Blocks every signal until the end of its scope.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    ::sigprocmask(SIG_BLOCK, &all, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

void check_writable(const fs::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) fail_to_write(path, EISDIR);
  if (::access(path.c_str(), W_OK) != 0 && errno != ENOENT) fail_to_write(path, errno);
  if (is_stream(path)) return;
  const fs::path folder = target_of(path).parent_path();
  if (::access(folder.c_str(), W_OK | X_OK) != 0) fail_to_write(path, errno);
}

void write_atomically(const fs::path& path, std::string_view bytes) {
  if (is_stream(path)) {
    const common::Fd stream(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!stream || !common::write_all(stream.get(), bytes)) fail_to_write(path, errno);
    return;
  }
  const fs::path target = target_of(path);
  const fs::path part = target.parent_path() / proto::concat(".stoker-", ::getpid(), ".part");
  // With this signal ignored, exceeding the limit on file size is an ordinary write error.
  std::signal(SIGXFSZ, SIG_IGN);
  const BlockedSignals blocked;
  const common::Fd file(::open(part.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) fail_to_write(path, errno);
  if (struct stat old{}; ::stat(target.c_str(), &old) == 0) ::fchmod(file.get(), old.st_mode & 0777U);
  if (common::write_all(file.get(), bytes) && ::fsync(file.get()) == 0 &&
      ::rename(part.c_str(), target.c_str()) == 0) {
    return;
  }
  const int error = errno;
  ::unlink(part.c_str());
  fail_to_write(path, error);
}

}  // namespace stoker::cli

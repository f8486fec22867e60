#include "daemon/sources/shards/index/index_journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <thread>

#include "daemon/cache/bytes.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {

void fail_to_write(const std::string& path) {
  const std::string why = std::generic_category().message(errno);
  throw proto::BadSpec(proto::concat("cannot write ", path, ": ", why));
}

IndexJournal::IndexJournal(std::string path, Reporter& reporter) : path_(std::move(path)) {
  // The process that held the lock may have removed the file, and then a new one is needed.
  for (struct stat info{}; info.st_nlink == 0;) {
    file_ = common::open_file(path_.c_str(), O_RDWR | O_CREAT | O_APPEND);
    if (!file_) fail_to_write(path_);
    // Any other error means that the filesystem has no locks.
    while (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      reporter.progress("waiting for another process to finish with " + path_);
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    if (::fstat(file_.get(), &info) != 0) fail_to_write(path_);
  }
}

IndexJournal::~IndexJournal() {
  if (::lseek(file_.get(), 0, SEEK_END) == 0) ::unlink(path_.c_str());
}

void IndexJournal::replay(KnownShards& known) {
  std::optional<MappedFile> mapping = MappedFile::of(file_.get());
  if (!mapping) fail_to_write(path_);
  std::string_view rest = mapping->bytes();
  while (rest.size() >= sizeof(std::uint64_t)) {
    const auto size = value_at<std::uint64_t>(rest);
    if (size == 0 || size > rest.size() - sizeof(size)) break;
    known.learn_from(rest.substr(sizeof(size), size));
    rest.remove_prefix(sizeof(size) + size);
  }
  if (::ftruncate(file_.get(), static_cast<off_t>(mapping->bytes().size() - rest.size())) != 0)
    fail_to_write(path_);
  known.keep(std::move(*mapping));
}

void IndexJournal::append(std::string_view index) {
  const std::scoped_lock lock(appending_);
  if (!common::write_all(file_.get(), bytes_of(std::uint64_t{index.size()})) ||
      !common::write_all(file_.get(), index)) {
    fail_to_write(path_);
  }
}

void IndexJournal::clear() {
  if (::ftruncate(file_.get(), 0) != 0) fail_to_write(path_);
}

}  // namespace stoker::daemon

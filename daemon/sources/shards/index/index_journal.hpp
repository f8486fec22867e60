#pragma once

#include <mutex>
#include <string>

#include "common/fd.hpp"
#include "daemon/sources/shards/index/known_shards.hpp"

namespace stoker::daemon {

/// Throws BadSpec for a file that cannot be written, with the reason from errno.
[[noreturn]] void fail_to_write(const std::string& path);

/// The file in which `stoker index` keeps the shards that it has scanned, so that a later run can go on from
/// there. It is a series of records, each of which is a size of 8 bytes and then the index of one shard.
class IndexJournal {
 public:
  /// Opens or creates the file, and waits until no other process has it open. Throws BadSpec.
  IndexJournal(std::string path, Reporter& reporter);
  IndexJournal(const IndexJournal&) = delete;
  IndexJournal& operator=(const IndexJournal&) = delete;
  /// Removes the file if it is empty.
  ~IndexJournal();

  /// Tells `known` of every record, and cuts off one that a killed run has left incomplete. Throws BadSpec.
  void replay(KnownShards& known);
  /// Any thread may call this. Throws BadSpec.
  void append(std::string_view index);
  /// Drops the records, after which `known` must not be used.
  void clear();

 private:
  std::string path_;
  common::Fd file_;
  std::mutex appending_;
};

}  // namespace stoker::daemon

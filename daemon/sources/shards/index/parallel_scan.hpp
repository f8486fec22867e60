#pragma once

#include <span>

#include "daemon/sources/shards/index/index_journal.hpp"

namespace stoker::daemon {

/// Scans the shards with these numbers on several threads, with checksums, and adds each to the journal as
/// soon as it is done. Only the calling thread uses the reporter. The first error stops all threads, and is
/// thrown.
void scan_in_parallel(const ShardFormat& format, const Shards& shards, std::span<const std::size_t> numbers,
                      std::size_t threads, IndexJournal& journal, Reporter& reporter);

}  // namespace stoker::daemon

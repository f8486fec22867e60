#pragma once

#include <memory>
#include <optional>

#include "common/fd.hpp"
#include "daemon/remote/pages.hpp"

namespace stoker::daemon {

/// The pages that have been asked for and not read yet, in memory that forked workers share: one worker
/// fetches what another reads. It takes as much memory as those pages need, up to 512 MiB.
///
/// Any thread may call anything, and may die anywhere. There is no lock: a page is checked against its
/// checksum when it is read, so whatever a race or a death leaves is a miss, which costs only time.
class Window {
 public:
  /// Names one round of requests. Never 0.
  using Round = std::uint32_t;

  Window();

  /// If the page is here or on its way, counts one more read to come, and returns true.
  bool retain(const Page& page);
  /// Makes room for a page that the round will fetch, for one read. Returns false if there is none.
  bool await(const Page& page, Round round);
  /// Counts a read as done. A page with none to come may be replaced.
  void release(const Page& page);

  /// Ends the wait for a page, with its bytes or without.
  void put(const Page& page, std::string_view bytes);
  void abandon(const Page& page);

  /// Waits for a page that is on its way, and returns its round if that takes longer than `limit`.
  /// It does not wait for the round that is `late` already.
  std::optional<Round> wait(const Page& page, common::Seconds limit, Round late);
  /// Fills kPageBytes, if the page is here.
  bool load(const Page& page, char* out);

 private:
  struct Table;
  struct Unmap {
    void operator()(Table* table) const;
  };

  [[nodiscard]] std::optional<std::size_t> find(const Page& page) const;
  std::optional<std::size_t> take_place(const Page& page, Round round, std::int32_t reads);
  void end_wait(std::size_t place);

  std::unique_ptr<Table, Unmap> table_;
  common::Fd bytes_;  ///< Written and read but not mapped, so that a lack of memory is no SIGBUS.
};

}  // namespace stoker::daemon

#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include "common/fd.hpp"
#include "daemon/remote/pages/pages.hpp"

namespace stoker::daemon {

/// Holds the pages that have been requested and not read yet. Forked workers share its memory, so one worker
/// can fetch what another reads. It takes as much memory as those pages need, up to 512 MiB.
///
/// Any thread may call any method, and may die at any point. There is no lock. A page is checked against its
/// checksum when it is read, so a race or a death causes at worst a miss, which costs only time.
class PrefetchBuffer {
 public:
  /// Identifies the requests that a worker has started together. It is never 0.
  using FetchId = std::uint32_t;

  PrefetchBuffer();
  ~PrefetchBuffer();

  /// If the page is here or being fetched, counts one more expected read of it and returns true.
  bool retain(const Page& page);
  /// Makes room for a page that those requests will fetch, and counts one expected read. Returns false if
  /// there is no room.
  bool await(const Page& page, FetchId fetch_id);
  /// Counts an expected read as done. A page with no expected reads may be replaced.
  void release(const Page& page);

  /// Both wake those who wait for the page. put() also stores its bytes.
  void put(const Page& page, std::string_view bytes);
  void end_wait(const Page& page);

  /// Returns whether the page is being fetched.
  [[nodiscard]] bool is_in_flight(const Page& page) const;
  /// Waits for a page that is being fetched, and returns its FetchId if that takes longer than `limit`. It
  /// does not wait at all for the pages of `late`, which are already known to be late.
  std::optional<FetchId> wait(const Page& page, common::Seconds limit, FetchId late);
  /// If the page is here, copies its kPageBytes to `out` and returns true.
  bool load(const Page& page, char* out);

 private:
  // The buffer is a set-associative cache. A page takes the first free entry of its set, so the later ways
  // get memory only when they are needed.
  static constexpr std::size_t kSets = 128;
  static constexpr std::size_t kWays = 256;

  struct Table;
  struct Bytes;
  struct Unmap {
    template <class Mapped>
    void operator()(Mapped* mapped) const;
  };

  static std::size_t first_entry(const Page& page) {
    return (page.object->identity + page.number) % kSets * kWays;
  }
  /// Allocates the way's memory, so that touching it cannot raise SIGBUS. Returns false if there is no
  /// memory.
  bool reserve(std::size_t way);
  [[nodiscard]] std::optional<std::size_t> find(const Page& page) const;
  std::optional<std::size_t> take_entry(const Page& page, FetchId fetch_id, std::int32_t reads);

  std::unique_ptr<Table, Unmap> table_;
  common::Fd file_;
  std::unique_ptr<Bytes, Unmap> bytes_;  ///< A mapping of the file, which grows as ways are reserved.
  std::array<std::atomic<bool>, kWays> reserved_{};
};

}  // namespace stoker::daemon

#pragma once

#include <array>
#include <atomic>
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
class PrefetchBuffer {
 public:
  /// Names one round of requests. Never 0.
  using Round = std::uint32_t;

  PrefetchBuffer();
  ~PrefetchBuffer();

  /// If the page is here or on its way, counts one more read to come, and returns true.
  bool retain(const Page& page);
  /// Makes room for a page that the round will fetch, for one read. Returns false if there is none.
  bool await(const Page& page, Round round);
  /// Counts a read as done. A page with none to come may be replaced.
  void release(const Page& page);

  /// Ends the wait for a page, with its bytes or without.
  void put(const Page& page, std::string_view bytes);
  void end_wait(const Page& page);

  /// Waits for a page that is on its way, and returns its round if that takes longer than `limit`.
  /// It does not wait for the round that is `late` already.
  std::optional<Round> wait(const Page& page, common::Seconds limit, Round late);
  /// Fills kPageBytes, if the page is here.
  bool load(const Page& page, char* out);

 private:
  // A page takes the first free place of its set, so the later ways get memory only under need.
  static constexpr std::size_t kSets = 128;
  static constexpr std::size_t kWays = 256;

  struct Table;
  struct Bytes;
  struct Unmap {
    template <class Mapped>
    void operator()(Mapped* mapped) const;
  };

  static std::size_t first_place(const Page& page) {
    return (page.object->identity + page.number) % kSets * kWays;
  }
  /// Gives the way memory, so that to touch it is no SIGBUS. Returns false if there is none.
  bool reserve(std::size_t way);
  [[nodiscard]] std::optional<std::size_t> find(const Page& page) const;
  std::optional<std::size_t> take_place(const Page& page, Round round, std::int32_t reads);

  std::unique_ptr<Table, Unmap> table_;
  common::Fd file_;
  std::unique_ptr<Bytes, Unmap> bytes_;  ///< Of the file, which grows into it.
  std::array<std::atomic<bool>, kWays> reserved_{};
};

}  // namespace stoker::daemon

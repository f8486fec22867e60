#include "daemon/remote/prefetch_buffer.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>

#include "common/errors.hpp"
#include "common/ring/futex.hpp"
#include "daemon/cache/hash.hpp"

namespace stoker::daemon {
namespace {

/// After so many seconds, the reads that were to come are taken to have been called off.
constexpr std::uint32_t kForgotten = 60;

void* map_shared(std::size_t bytes, int file) {
  void* memory =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  if (memory == MAP_FAILED) common::throw_errno("cannot map memory for what is fetched");
  return memory;
}

std::uint64_t seal_of(const Page& page, std::string_view bytes) { return (page.key() ^ hash(bytes)) | 1U; }

std::uint32_t second_now() {
  const auto now = std::chrono::floor<std::chrono::seconds>(common::Clock::now().time_since_epoch());
  return static_cast<std::uint32_t>(now.count());
}

}  // namespace

struct PrefetchBuffer::Table {
  struct Place {
    std::atomic<std::uint64_t> seal;  ///< 0 while it has no bytes.
    std::atomic<Round> round;         ///< 0 unless the page is on its way.
    std::atomic<std::int32_t> reads;
    std::atomic<std::uint32_t> asked_at;
    std::atomic<bool> watched;  ///< Some thread may be asleep on the round.
  };

  std::array<std::atomic<std::uint64_t>, kSets * kWays> keys;  ///< 0 in a place that was never taken.
  std::array<Place, kSets * kWays> places;
};

struct PrefetchBuffer::Bytes {
  char* at(std::size_t place) { return ways[place % kWays].data() + place / kWays * kPageBytes; }

  std::array<std::array<char, kSets * kPageBytes>, kWays> ways;
};

template <class Mapped>
void PrefetchBuffer::Unmap::operator()(Mapped* mapped) const {
  ::munmap(mapped, sizeof(Mapped));
}

PrefetchBuffer::PrefetchBuffer()
    : table_(new (map_shared(sizeof(Table), -1)) Table()),
      file_(common::Fd::checked(::memfd_create("stoker-prefetch", MFD_CLOEXEC), "cannot make a memory file")),
      bytes_(new (map_shared(sizeof(Bytes), file_.get())) Bytes) {}

PrefetchBuffer::~PrefetchBuffer() = default;

bool PrefetchBuffer::reserve(std::size_t way) {
  if (reserved_[way]) return true;
  auto& memory = bytes_->ways[way];
  if (::fallocate(file_.get(), 0, static_cast<off_t>(way * memory.size()), std::ssize(memory)) != 0)
    return false;
  // One call in place of a fault for each 4 KiB.
  ::madvise(memory.data(), memory.size(), MADV_POPULATE_WRITE);
  reserved_[way] = true;
  return true;
}

std::optional<std::size_t> PrefetchBuffer::find(const Page& page) const {
  const std::uint64_t key = page.key();
  for (std::size_t place = first_place(page), end = place + kWays; place < end; ++place) {
    const std::uint64_t found = table_->keys[place];
    if (found == key) return place;
    if (found == 0) break;
  }
  return std::nullopt;
}

std::optional<std::size_t> PrefetchBuffer::take_place(const Page& page, Round round, std::int32_t reads) {
  const std::uint32_t now = second_now();
  for (std::size_t place = first_place(page), end = place + kWays; place < end; ++place) {
    Table::Place& state = table_->places[place];
    std::uint64_t key = table_->keys[place];
    const bool needed = (state.reads > 0 || state.round != 0) && now < state.asked_at + kForgotten;
    if (needed || !table_->keys[place].compare_exchange_strong(key, page.key())) continue;
    state.asked_at = now;
    state.reads = reads;
    state.round = round;
    state.seal = 0;
    return place;
  }
  return std::nullopt;
}

bool PrefetchBuffer::retain(const Page& page) {
  const std::optional<std::size_t> place = find(page);
  if (!place) return false;
  Table::Place& state = table_->places[*place];
  if (state.seal == 0 && state.round == 0) return false;
  state.asked_at = second_now();
  ++state.reads;
  return true;
}

bool PrefetchBuffer::await(const Page& page, Round round) {
  const std::optional<std::size_t> place = find(page);
  if (!place) return take_place(page, round, 1).has_value();
  table_->places[*place].round = round;
  return retain(page);
}

void PrefetchBuffer::release(const Page& page) {
  const std::optional<std::size_t> place = find(page);
  if (place && table_->places[*place].reads > 0) --table_->places[*place].reads;
}

void PrefetchBuffer::put(const Page& page, std::string_view bytes) {
  std::optional<std::size_t> place = find(page);
  if (!place) place = take_place(page, 0, 0);
  if (place && reserve(*place % kWays)) {
    bytes.copy(bytes_->at(*place), kPageBytes);
    table_->places[*place].seal = seal_of(page, bytes);
  }
  end_wait(page);
}

void PrefetchBuffer::end_wait(const Page& page) {
  const std::optional<std::size_t> place = find(page);
  if (!place) return;
  Table::Place& state = table_->places[*place];
  state.round = 0;
  if (state.watched.exchange(false)) common::futex_wake(state.round);
}

std::optional<PrefetchBuffer::Round> PrefetchBuffer::wait(const Page& page, common::Seconds limit,
                                                          Round late) {
  const std::optional<std::size_t> place = find(page);
  if (!place) return std::nullopt;
  auto& word = table_->places[*place].round;
  const auto deadline = common::Clock::now() + limit;
  for (Round round = 0; (round = word) != 0;) {
    const common::Seconds left = deadline - common::Clock::now();
    if (round == late || left.count() <= 0) return round;
    table_->places[*place].watched = true;
    common::futex_wait(word, round, left);
  }
  return std::nullopt;
}

bool PrefetchBuffer::load(const Page& page, char* out) {
  const std::optional<std::size_t> place = find(page);
  const std::uint64_t seal = place ? table_->places[*place].seal.load() : 0;
  if (seal == 0 || !reserve(*place % kWays)) return false;
  std::memcpy(out, bytes_->at(*place), kPageBytes);
  return seal == seal_of(page, {out, kPageBytes});
}

}  // namespace stoker::daemon

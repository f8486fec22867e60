#include "daemon/remote/window.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>

#include "common/errors.hpp"
#include "common/futex.hpp"
#include "daemon/cache/hash.hpp"

namespace stoker::daemon {
namespace {

// A page takes the first free place of its set, so the later places' memory is touched only under need.
constexpr std::size_t kSets = 128;
constexpr std::size_t kWays = 256;
/// After so many seconds, the reads that were to come are taken to have been called off.
constexpr std::uint32_t kForgotten = 60;

std::size_t first_place(const Page& page) { return (page.object->identity + page.number) % kSets * kWays; }

off_t offset_of(std::size_t place) {
  return static_cast<off_t>((place % kWays * kSets + place / kWays) * kPageBytes);
}

std::uint64_t seal_of(const Page& page, std::string_view bytes) { return (page.key() ^ hash(bytes)) | 1U; }

std::uint32_t second_now() {
  const auto now = std::chrono::floor<std::chrono::seconds>(common::Clock::now().time_since_epoch());
  return static_cast<std::uint32_t>(now.count());
}

}  // namespace

struct Window::Table {
  struct Place {
    std::atomic<std::uint64_t> seal;  ///< 0 while it has no bytes.
    std::atomic<Round> round;         ///< 0 unless the page is on its way.
    std::atomic<std::int32_t> reads;
    std::atomic<std::uint32_t> asked_at;
  };

  std::array<std::atomic<std::uint64_t>, kSets * kWays> keys;  ///< 0 in a place that was never taken.
  std::array<Place, kSets * kWays> places;
};

Window::Window()
    : bytes_(common::Fd::checked(::memfd_create("stoker-window", MFD_CLOEXEC), "cannot make a window")) {
  void* memory = ::mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) common::throw_errno("cannot make a window");
  table_.reset(new (memory) Table());
}

void Window::Unmap::operator()(Table* table) const { ::munmap(table, sizeof(Table)); }

std::optional<std::size_t> Window::find(const Page& page) const {
  const std::uint64_t key = page.key();
  for (std::size_t place = first_place(page), end = place + kWays; place < end; ++place) {
    const std::uint64_t found = table_->keys[place];
    if (found == key) return place;
    if (found == 0) break;
  }
  return std::nullopt;
}

std::optional<std::size_t> Window::take_place(const Page& page, Round round, std::int32_t reads) {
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

bool Window::retain(const Page& page) {
  const std::optional<std::size_t> place = find(page);
  if (!place) return false;
  Table::Place& state = table_->places[*place];
  if (state.seal == 0 && state.round == 0) return false;
  state.asked_at = second_now();
  ++state.reads;
  return true;
}

bool Window::await(const Page& page, Round round) {
  const std::optional<std::size_t> place = find(page);
  if (!place) return take_place(page, round, 1).has_value();
  table_->places[*place].round = round;
  return retain(page);
}

void Window::release(const Page& page) {
  const std::optional<std::size_t> place = find(page);
  if (place && table_->places[*place].reads > 0) --table_->places[*place].reads;
}

void Window::put(const Page& page, std::string_view bytes) {
  std::optional<std::size_t> place = find(page);
  if (!place) place = take_place(page, 0, 0);
  if (!place) return;
  if (::pwrite(bytes_.get(), bytes.data(), kPageBytes, offset_of(*place)) == kPageBytes)
    table_->places[*place].seal = seal_of(page, bytes);
  end_wait(*place);
}

void Window::abandon(const Page& page) {
  if (const std::optional<std::size_t> place = find(page)) end_wait(*place);
}

void Window::end_wait(std::size_t place) {
  if (table_->places[place].round.exchange(0) != 0) common::futex_wake(table_->places[place].round);
}

std::optional<Window::Round> Window::wait(const Page& page, common::Seconds limit, Round late) {
  const std::optional<std::size_t> place = find(page);
  if (!place) return std::nullopt;
  auto& word = table_->places[*place].round;
  const auto deadline = common::Clock::now() + limit;
  for (Round round = 0; (round = word) != 0;) {
    const common::Seconds left = deadline - common::Clock::now();
    if (round == late || left.count() <= 0) return round;
    common::futex_wait(word, round, left);
  }
  return std::nullopt;
}

bool Window::load(const Page& page, char* out) {
  const std::optional<std::size_t> place = find(page);
  const std::uint64_t seal = place ? table_->places[*place].seal.load() : 0;
  return seal != 0 && ::pread(bytes_.get(), out, kPageBytes, offset_of(*place)) == kPageBytes &&
         seal == seal_of(page, {out, kPageBytes});
}

}  // namespace stoker::daemon

#include "daemon/remote/pages/prefetch_buffer.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>

#include "common/errors.hpp"
#include "common/ring/futex.hpp"
#include "daemon/cache/hash.hpp"

namespace stoker::daemon {
namespace {

/// After this many seconds, a page's expected reads are taken to have been cancelled.
constexpr std::uint32_t kExpirySeconds = 60;

void* map_shared(std::size_t bytes, int file) {
  void* memory =
      ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  if (memory == MAP_FAILED) common::throw_errno("cannot map memory for what is fetched");
  return memory;
}

std::uint64_t page_checksum(const Page& page, std::string_view bytes) {
  return (page.key() ^ hash(bytes)) | 1U;
}

std::uint32_t second_now() {
  const auto now = std::chrono::floor<std::chrono::seconds>(common::Clock::now().time_since_epoch());
  return static_cast<std::uint32_t>(now.count());
}

}  // namespace

struct PrefetchBuffer::Table {
  struct Entry {
    std::atomic<std::uint64_t> checksum;  ///< This is 0 while the entry has no bytes.
    std::atomic<FetchId> fetch_id;        ///< This is 0 unless the page is being fetched.
    std::atomic<std::int32_t> reads;
    std::atomic<std::uint32_t> requested_at;
    std::atomic<bool> watched;  ///< Whether some thread may be asleep on `fetch_id`.
  };

  std::array<std::atomic<std::uint64_t>, kSets * kWays> keys;  ///< An unused entry has the key 0.
  std::array<Entry, kSets * kWays> entries;
};

struct PrefetchBuffer::Bytes {
  char* at(std::size_t index) { return ways[index % kWays].data() + index / kWays * kPageBytes; }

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
  // One call saves a page fault for each 4 KiB.
  ::madvise(memory.data(), memory.size(), MADV_POPULATE_WRITE);
  reserved_[way] = true;
  return true;
}

std::optional<std::size_t> PrefetchBuffer::find(const Page& page) const {
  const std::uint64_t key = page.key();
  for (std::size_t index = first_entry(page), end = index + kWays; index < end; ++index) {
    const std::uint64_t found = table_->keys[index];
    if (found == key) return index;
    if (found == 0) break;
  }
  return std::nullopt;
}

std::optional<std::size_t> PrefetchBuffer::take_entry(const Page& page, FetchId fetch_id,
                                                      std::int32_t reads) {
  const std::uint32_t now = second_now();
  for (std::size_t index = first_entry(page), end = index + kWays; index < end; ++index) {
    Table::Entry& state = table_->entries[index];
    std::uint64_t key = table_->keys[index];
    const bool needed = (state.reads > 0 || state.fetch_id != 0) && now < state.requested_at + kExpirySeconds;
    if (needed || !table_->keys[index].compare_exchange_strong(key, page.key())) continue;
    state.requested_at = now;
    state.reads = reads;
    state.fetch_id = fetch_id;
    state.checksum = 0;
    return index;
  }
  return std::nullopt;
}

bool PrefetchBuffer::retain(const Page& page) {
  const std::optional<std::size_t> index = find(page);
  if (!index) return false;
  Table::Entry& state = table_->entries[*index];
  if (state.checksum == 0 && state.fetch_id == 0) return false;
  state.requested_at = second_now();
  ++state.reads;
  return true;
}

bool PrefetchBuffer::await(const Page& page, FetchId fetch_id) {
  const std::optional<std::size_t> index = find(page);
  if (!index) return take_entry(page, fetch_id, 1).has_value();
  table_->entries[*index].fetch_id = fetch_id;
  return retain(page);
}

void PrefetchBuffer::release(const Page& page) {
  const std::optional<std::size_t> index = find(page);
  if (index && table_->entries[*index].reads > 0) --table_->entries[*index].reads;
}

void PrefetchBuffer::put(const Page& page, std::string_view bytes) {
  std::optional<std::size_t> index = find(page);
  if (!index) index = take_entry(page, 0, 0);
  if (index && reserve(*index % kWays)) {
    bytes.copy(bytes_->at(*index), kPageBytes);
    table_->entries[*index].checksum = page_checksum(page, bytes);
  }
  end_wait(page);
}

void PrefetchBuffer::end_wait(const Page& page) {
  const std::optional<std::size_t> index = find(page);
  if (!index) return;
  Table::Entry& state = table_->entries[*index];
  state.fetch_id = 0;
  if (state.watched.exchange(false)) common::futex_wake(state.fetch_id);
}

bool PrefetchBuffer::is_in_flight(const Page& page) const {
  const std::optional<std::size_t> index = find(page);
  return index && table_->entries[*index].fetch_id != 0;
}

std::optional<PrefetchBuffer::FetchId> PrefetchBuffer::wait(const Page& page, common::Seconds limit,
                                                            FetchId late) {
  const std::optional<std::size_t> index = find(page);
  if (!index) return std::nullopt;
  auto& word = table_->entries[*index].fetch_id;
  const auto deadline = common::Clock::now() + limit;
  for (FetchId fetch_id = 0; (fetch_id = word) != 0;) {
    const common::Seconds left = deadline - common::Clock::now();
    if (fetch_id == late || left.count() <= 0) return fetch_id;
    table_->entries[*index].watched = true;
    common::futex_wait(word, fetch_id, left);
  }
  return std::nullopt;
}

bool PrefetchBuffer::load(const Page& page, char* out) {
  const std::optional<std::size_t> index = find(page);
  const std::uint64_t checksum = index ? table_->entries[*index].checksum.load() : 0;
  if (checksum == 0 || !reserve(*index % kWays)) return false;
  std::memcpy(out, bytes_->at(*index), kPageBytes);
  return checksum == page_checksum(page, {out, kPageBytes});
}

}  // namespace stoker::daemon

#include "common/ring/worker.hpp"

#include <cstring>

#include "common/crash_point.hpp"
#include "common/errors.hpp"
#include "common/ring/futex.hpp"

namespace stoker::common {
namespace {

using proto::Run;
using proto::RunState;

constexpr auto kRelaxed = std::memory_order_relaxed;

/// For a counter with one writer, which needs no locked instruction.
void add(proto::Word<std::uint64_t>& counter, std::uint64_t amount) {
  counter.store(counter.load(kRelaxed) + amount, kRelaxed);
}

}  // namespace

std::optional<Claim> RingWorker::try_claim() {
  const auto tickets = ring_.tickets();
  if (const std::uint32_t offers = ring_.header().offers; std::exchange(offers_, offers) != offers)
    exhausted_ = 0;
  // Later tickets are left for the next call: the scan could see one and miss an earlier one.
  seen_ = ring_.header().posted;
  if (const std::uint64_t fetch = tickets[ring_.fetch_slot()]; fetch != 0) {
    if (auto claim = claim_in(ring_.fetch_slot(), fetch)) return claim;
  }
  while (exhausted_ < seen_) {
    std::uint64_t oldest = seen_ + 1;
    SlotId where = 0;
    for (SlotId slot = 0; slot < ring_.shape().capacity; ++slot) {
      const std::uint64_t number = tickets[slot].load(kRelaxed);
      if (number > exhausted_ && number < oldest) {
        oldest = number;
        where = slot;
      }
    }
    if (oldest <= seen_) {
      if (auto claim = claim_in(where, oldest)) return claim;
    }
    exhausted_ = std::min(oldest, seen_);
  }
  return std::nullopt;
}

std::optional<Claim> RingWorker::claim_in(SlotId slot, std::uint64_t number) {
  if (const std::uint32_t lane = ring_.slot(slot).lane; lane != proto::kAnyLane && lane != id_)
    return std::nullopt;
  const auto runs = ring_.runs(slot);
  for (std::uint32_t run = 0; run < runs.size(); ++run) {
    std::uint64_t open = Run{number, 0, RunState::open}.pack();
    if (runs[run].load(kRelaxed) != open) continue;
    if (!runs[run].compare_exchange_strong(open, Run{number, id_, RunState::claimed}.pack())) continue;
    reach(CrashPoint::run_claimed);
    const proto::Ticket ticket = ring_.slot(slot).ticket;
    const std::uint64_t count = std::min<std::uint64_t>(runs.size(), ticket.rows);
    STOKER_CHECK(run < count);
    const auto edge = [&](std::uint64_t index) {
      return static_cast<std::uint32_t>(ticket.rows * index / count);
    };
    record_.epoch.store(ticket.epoch, kRelaxed);
    record_.step.store(ticket.step, kRelaxed);
    return Claim{slot, run, number, ticket, edge(run), edge(run + 1), slot == ring_.fetch_slot()};
  }
  return std::nullopt;
}

void RingWorker::wait(Seconds limit) {
  proto::RingHeader& header = ring_.header();
  const std::uint32_t bell = header.work_bell;
  // The consumer posts and then reads `sleepers`; this does the reverse, so one sees the other.
  header.sleepers = 1;
  if (header.posted == seen_ && header.offers == offers_ && header.sealed == 0)
    futex_wait(header.work_bell, bell, limit);
  add(record_.heartbeat, 1);
}

std::span<std::int64_t> RingWorker::take_hints(std::span<std::int64_t> room) {
  proto::RingHeader& header = ring_.header();
  for (std::uint64_t next = header.hints_taken, given = 0; next < (given = header.hints_given);) {
    const std::span<std::int64_t> ids = room.first(std::min<std::uint64_t>(room.size(), given - next));
    for (std::size_t i = 0; i < ids.size(); ++i)
      ids[i] = header.hints[(next + i) % header.hints.size()].load(kRelaxed);
    if (header.hints_taken.compare_exchange_weak(next, next + ids.size())) return ids;
  }
  return {};
}

void RingWorker::touch_sample(std::int64_t id, std::string_view name) {
  record_.name.store(name);
  record_.sample.store(id, kRelaxed);
  record_.busy.store(1, kRelaxed);
  add(record_.heartbeat, 1);
}

void RingWorker::begin_sample(std::int64_t id, std::string_view name) {
  touch_sample(id, name);
  add(record_.samples, 1);
  reach(CrashPoint::sample_begun);
  const proto::RingHeader& header = ring_.header();
  for (std::size_t i = std::min<std::size_t>(header.lethal_count, header.lethal.size()); i-- > 0;) {
    if (header.lethal[i] == id) throw BadSample("it has killed or stalled its worker twice");
  }
}

void RingWorker::publish(const Claim& claim, std::string_view note) {
  if (!note.empty()) {
    STOKER_CHECK(note.size() <= note_room());
    const auto length = static_cast<std::uint32_t>(note.size());
    char* room = ring_.note(claim.slot, claim.run).data();
    std::memcpy(room, &length, sizeof(length));
    note.copy(room + sizeof(length), length);
  }
  end_sample();
  reach(CrashPoint::run_filled);
  ring_.runs(claim.slot)[claim.run] =
      Run{claim.number, id_, note.empty() ? RunState::done : RunState::noted}.pack();
  reach(CrashPoint::run_published);
  proto::RingHeader& header = ring_.header();
  const std::uint32_t awaited = header.awaited;
  if ((awaited == claim.slot + 1 || awaited == proto::kEverySlot) && ring_.settled(claim.slot))
    ring_bell(header.batch_bell);
}

}  // namespace stoker::common

#include "common/ring/worker.hpp"

#include <cstring>
#include <thread>

#include "common/crash_point.hpp"
#include "common/errors.hpp"
#include "common/ring/futex.hpp"
#include "common/ring/idle_workers.hpp"

namespace stoker::common {
namespace {

using proto::Run;
using proto::RunState;

constexpr auto kRelaxed = std::memory_order_relaxed;

/// Adds to a counter that has only one writer, which needs no locked instruction.
void add(std::atomic<std::uint64_t>& counter, std::uint64_t amount) {
  counter.store(counter.load(kRelaxed) + amount, kRelaxed);
}

}  // namespace

std::optional<Claim> RingWorker::try_claim() {
  if (const std::uint32_t rescans = ring_.header().rescans; std::exchange(rescans_, rescans) != rescans)
    exhausted_ = 0;
  // Tickets posted after this point are left for the next call, since the scan could see one of them and miss
  // an earlier one.
  seen_ = ring_.header().posted;
  while (const std::optional<OpenRun> open = find_open_run()) {
    std::optional<Claim> claim = claim_run(*open);
    if (!claim) continue;
    if (is_reader()) return claim;
    if (!assign_rows(*claim)) continue;
    if (has_idle_workers(ring_)) {
      const std::optional<OpenRun> next = find_open_run();
      if (next && ring_.slot(next->slot).lane == proto::kAnyLane) wake_one_worker(ring_);
    }
    return claim;
  }
  return std::nullopt;
}

std::optional<RingWorker::OpenRun> RingWorker::find_open_run() {
  const auto tickets = ring_.tickets();
  // A fetch may be later than `seen_`, so this load is what makes its lane and runs visible.
  if (const std::uint64_t fetch = tickets[ring_.fetch_slot()]; fetch != 0) {
    if (const auto open = open_run_in(ring_.fetch_slot(), fetch)) return open;
  }
  std::optional<OpenRun> oldest;
  for (SlotId slot = 0; exhausted_ < seen_ && slot < ring_.shape().capacity; ++slot) {
    const std::uint64_t number = tickets[slot].load(kRelaxed);
    if (number <= exhausted_ || number > (oldest ? oldest->number : seen_)) continue;
    if (const auto open = open_run_in(slot, number)) oldest = open;
  }
  exhausted_ = oldest ? oldest->number - 1 : seen_;
  return oldest;
}

std::optional<RingWorker::OpenRun> RingWorker::open_run_in(SlotId slot, std::uint64_t number) const {
  if (const std::uint32_t lane = ring_.slot(slot).lane; lane != proto::kAnyLane && lane != id_)
    return std::nullopt;
  // This load only saves a claim that would fail. The claim is what acquires the ticket.
  const auto is_open = [&](std::uint32_t run) {
    return ring_.runs(slot)[run].load(kRelaxed) == Run{number, 0, RunState::open}.pack();
  };
  const std::uint32_t runs = ring_.shape().row_runs();
  if (is_reader()) return is_open(runs) ? std::optional(OpenRun{slot, number, runs}) : std::nullopt;
  if (ring_.is_streamed(slot) && !is_staged(slot, number)) return std::nullopt;
  for (std::uint32_t run = 0; run < runs; ++run) {
    if (is_open(run) && (!divides_tickets_ || may_claim(slot, number, run)))
      return OpenRun{slot, number, run};
  }
  return std::nullopt;
}

std::optional<Claim> RingWorker::claim_run(const OpenRun& open) {
  std::uint64_t expected = Run{open.number, 0, RunState::open}.pack();
  const std::uint64_t claimed = Run{open.number, id_, RunState::claimed}.pack();
  if (!ring_.runs(open.slot)[open.run].compare_exchange_strong(expected, claimed)) return std::nullopt;
  maybe_crash_at(CrashPoint::run_claimed);
  const proto::Ticket ticket = ring_.slot(open.slot).ticket;
  record_.epoch.store(ticket.epoch, kRelaxed);
  record_.step.store(ticket.step, kRelaxed);
  return Claim{open.slot, open.run, open.number, ticket, 0, 0, open.slot == ring_.fetch_slot()};
}

bool RingWorker::assign_rows(Claim& claim) {
  if (ring_.is_streamed(claim.slot)) claim.ticket = ring_.slot(claim.slot).staged.applied_to(claim.ticket);
  const std::uint64_t count = std::min(ring_.shape().row_runs(), claim.ticket.rows);
  if (claim.run >= count) {
    // The stream had too few samples left for this run.
    STOKER_CHECK(ring_.is_streamed(claim.slot));
    publish(claim);
    return false;
  }
  const auto edge = [&](std::uint64_t index) {
    return static_cast<std::uint32_t>(claim.ticket.rows * index / count);
  };
  claim.begin = edge(claim.run);
  claim.end = edge(claim.run + 1);
  const auto division = divides_tickets_ ? division_of(claim.slot, claim.number) : std::nullopt;
  if (!division) return true;
  claim.lays_out = false;
  // If the worker that had taken the ticket over has died, this one has inherited its run.
  return division->taken_over_by != claim.run || take_over(claim);
}

bool RingWorker::is_staged(SlotId slot, std::uint64_t number) const {
  // A run that was withdrawn is done too, but has no worker's id.
  const Run run = Run::unpack(ring_.runs(slot).back());
  return run.ticket == number && run.worker == ring_.shape().row_workers() && run.state != RunState::claimed;
}

std::optional<proto::Division> RingWorker::division_of(SlotId slot, std::uint64_t number) const {
  const auto division = proto::Division::unpack(ring_.slot(slot).division);
  return division.ticket == number ? std::optional(division) : std::nullopt;
}

bool RingWorker::may_claim(SlotId slot, std::uint64_t number, std::uint32_t run) const {
  const std::optional<proto::Division> division = division_of(slot, number);
  return division ? division->taken_over_by.value_or(run) == run : run == 0;
}

void RingWorker::divide(const Claim& claim) {
  ring_.slot(claim.slot).division = proto::Division{claim.number, std::nullopt}.pack();
  announce_runs();
}

void RingWorker::announce_runs() {
  ++ring_.header().rescans;
  wake_one_worker(ring_);
}

bool RingWorker::take_over(Claim& claim) {
  std::atomic<std::uint64_t>& division = ring_.slot(claim.slot).division;
  for (std::uint64_t word = division;;) {
    const auto seen = proto::Division::unpack(word);
    if (seen.ticket == claim.number && seen.taken_over_by.value_or(claim.run) != claim.run) return false;
    if (division.compare_exchange_weak(word, proto::Division{claim.number, claim.run}.pack())) break;
  }
  end_sample();
  const auto runs = ring_.runs(claim.slot).first(ring_.shape().row_runs());
  const std::uint64_t closed = Run{claim.number, 0, RunState::done}.pack();
  for (std::uint32_t run = 0; run < runs.size(); ++run) {
    for (std::uint64_t word = runs[run]; run != claim.run; word = runs[run]) {
      if (Run::unpack(word).state != RunState::claimed) {
        if (runs[run].compare_exchange_strong(word, closed)) break;
        continue;
      }
      // That run's worker never waits for this one. If it stalls or dies, the supervisor opens its run again.
      if (ring_.header().is_shut_down != 0) return false;
      add(record_.heartbeat, 1);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  claim.begin = 0;
  claim.end = claim.ticket.rows;
  claim.lays_out = true;
  return true;
}

void RingWorker::wait(Seconds limit) {
  sleep_while_idle(ring_, id_, seen_, rescans_, limit);
  add(record_.heartbeat, 1);
}

std::span<std::int64_t> RingWorker::take_hints(std::span<std::int64_t> buffer) {
  proto::RingHeader& header = ring_.header();
  for (std::uint64_t next = header.hints_taken, given = 0; next < (given = header.hints_given);) {
    const std::span<std::int64_t> ids = buffer.first(std::min<std::uint64_t>(buffer.size(), given - next));
    for (std::size_t i = 0; i < ids.size(); ++i)
      ids[i] = header.hints[(next + i) % header.hints.size()].load(kRelaxed);
    if (header.hints_taken.compare_exchange_weak(next, next + ids.size())) return ids;
  }
  return {};
}

void RingWorker::begin_read_ahead(std::int64_t id, std::string_view name) {
  record_.name.store(name);
  record_.sample.store(id, kRelaxed);
  record_.busy.store(1, kRelaxed);
  add(record_.heartbeat, 1);
}

void RingWorker::begin_sample(std::int64_t id, std::string_view name) {
  begin_read_ahead(id, name);
  add(record_.samples, 1);
  maybe_crash_at(CrashPoint::sample_begun);
  const proto::RingHeader& header = ring_.header();
  for (std::size_t i = std::min<std::size_t>(header.fatal_count, header.fatal_samples.size()); i-- > 0;) {
    if (header.fatal_samples[i] == id) throw BadSample("it has killed or stalled its worker twice");
  }
}

void RingWorker::publish(const Claim& claim, std::string_view message) {
  if (divides_tickets_ && !is_reader() && !division_of(claim.slot, claim.number)) {
    // The first run has failed or was the only one, so no worker is to claim another.
    Claim whole = claim;
    take_over(whole);
  }
  if (!message.empty()) {
    STOKER_CHECK(message.size() <= max_message_bytes());
    const auto length = static_cast<std::uint32_t>(message.size());
    char* buffer = ring_.message(claim.slot, claim.run).data();
    std::memcpy(buffer, &length, sizeof(length));
    message.copy(buffer + sizeof(length), length);
  }
  end_sample();
  maybe_crash_at(CrashPoint::run_filled);
  ring_.runs(claim.slot)[claim.run] =
      Run{claim.number, id_, message.empty() ? RunState::done : RunState::done_with_message}.pack();
  maybe_crash_at(CrashPoint::run_published);
  if (is_reader()) announce_runs();
  proto::RingHeader& header = ring_.header();
  const std::uint32_t awaited = header.awaited_slot;
  if ((awaited == claim.slot + 1 || awaited == proto::kEverySlot) && ring_.settled(claim.slot))
    futex_notify(header.batch_futex);
}

}  // namespace stoker::common

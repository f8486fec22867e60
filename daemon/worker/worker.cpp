#include "daemon/worker/worker.hpp"

#include <unistd.h>

#include "common/errors.hpp"
#include "common/ring/activity.hpp"
#include "common/ring/futex.hpp"
#include "common/ring/worker.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/remote/target.hpp"
#include "daemon/worker/idle_heartbeat.hpp"
#include "proto/messages.hpp"

namespace stoker::daemon {
namespace {

using proto::Cause;
using proto::Reason;

/// Where a note is too long, the middle of its longest text goes.
std::string shortened(const proto::Message& note, std::string& text, std::string& other, std::size_t room) {
  for (;;) {
    std::string bytes = proto::encode(note);
    if (bytes.size() <= room) return bytes;
    std::string& longest = text.size() > other.size() ? text : other;
    longest.replace(longest.size() * 3 / 8, longest.size() / 4, " ... ");
  }
}

std::string to_note(proto::Message note, std::size_t room) {
  if (auto* warning = std::get_if<proto::Warning>(&note))
    return shortened(note, warning->text, warning->text, room);
  Cause& cause = std::get<proto::Killed>(note).cause;
  return shortened(note, cause.message, cause.traceback, room);
}

/// What leads a message about the sample that a worker has in hand, if it has one.
std::string subject_of(const common::WorkerSnapshot& seen) {
  return seen.sample ? proto::describe_sample(*seen.sample, seen.name) + ": " : "";
}

/// Returns what the consumer must be told with the rows, if anything. That includes the lines which the
/// filler's source and ops add to `warnings`. They go with every later run too, since any one batch may never
/// be read.
std::optional<proto::Message> try_fill(Filler& filler, const common::Claim& claim, common::RingWorker& worker,
                                       common::Extents& extents, common::WorkerId id,
                                       const std::string& warnings) {
  const auto failure = [&](Reason reason, const std::string& what, const std::string& traceback = {}) {
    const common::WorkerSnapshot seen = extents.ring().snapshot_of(id);
    return proto::Killed{{.reason = reason,
                          .message = subject_of(seen) + what,
                          .pid = ::getpid(),
                          .sample = seen.sample,
                          .sample_name = seen.name,
                          .traceback = traceback}};
  };
  static const common::Activity reading(proto::Stage::read);
  const common::Activity::Guard activity_guard;
  reading.enter();
  try {
    std::string lines = filler.fill(claim, worker, extents);
    lines += warnings;
    if (lines.empty()) return std::nullopt;
    return proto::Warning{std::move(lines)};
  } catch (const TracedFailure& error) {
    return failure(error.reason, error.what(), error.traceback);
  } catch (const RemoteError& error) {
    // The sample in hand is not at fault.
    return proto::Killed{{.reason = Reason::sample_error, .message = error.what(), .pid = ::getpid()}};
  } catch (const common::OutOfMemory& error) {
    return failure(Reason::out_of_memory, error.what());
  } catch (const std::bad_alloc&) {
    return failure(Reason::out_of_memory, "the worker ran out of memory");
  } catch (const std::exception& error) {
    return failure(Reason::sample_error, error.what());
  }
}

}  // namespace

void work(const common::Ring& ring, common::WorkerId id, Filler& filler, const proto::Spec& spec) {
  const common::Seconds nap = idle_heartbeat_interval(common::Seconds(spec.timeout));
  const auto& sealed = ring.header().is_shut_down;

  // The supervisor can only free the claims of a worker that it knows.
  const auto self = static_cast<std::uint32_t>(::getpid());
  for (std::uint32_t pid = 0; (pid = ring.worker(id).pid) != self && sealed == 0;) {
    common::futex_wait(ring.worker(id).pid, pid, std::chrono::milliseconds(50));
  }

  common::Activity::report_in(ring.worker(id));
  common::RingWorker worker(ring, id);
  common::Extents extents(ring, true);
  std::string warnings;
  SampleWarning::set_handler(
      [&](const std::string& text) { warnings += subject_of(ring.snapshot_of(id)) + text + '\n'; });
  while (sealed == 0) {
    const std::optional<common::Claim> claim = worker.try_claim();
    if (!claim) {
      worker.wait(nap);
    } else if (const auto note = try_fill(filler, *claim, worker, extents, id, warnings)) {
      worker.publish(*claim, to_note(*note, worker.max_message_bytes()));
    } else {
      worker.publish(*claim);
    }
  }
}

}  // namespace stoker::daemon

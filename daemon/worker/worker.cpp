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

/// Encodes a message in at most `room` bytes. While it is too long, the middle of its longer text is cut out.
std::string shortened(const proto::Message& message, std::string& text, std::string& other,
                      std::size_t room) {
  for (;;) {
    std::string bytes = proto::encode(message);
    if (bytes.size() <= room) return bytes;
    std::string& longest = text.size() > other.size() ? text : other;
    longest.replace(longest.size() * 3 / 8, longest.size() / 4, " ... ");
  }
}

std::string encode_to_fit(proto::Message message, std::size_t room) {
  if (auto* warning = std::get_if<proto::Warning>(&message))
    return shortened(message, warning->text, warning->text, room);
  Cause& cause = std::get<proto::Killed>(message).cause;
  return shortened(message, cause.message, cause.traceback, room);
}

/// Returns the start of a message about a worker's current sample, or nothing if it has none.
std::string subject_of(const common::WorkerProgress& seen) {
  return seen.sample ? proto::describe_sample(*seen.sample, seen.name) + ": " : "";
}

/// Returns what the consumer must be told with the rows, if anything. That includes the lines which the
/// filler's source and ops add to `warnings`. They go with every later run too, since any one batch may never
/// be read.
std::optional<proto::Message> try_fill(Filler& filler, const common::Claim& claim, common::RingWorker& worker,
                                       common::Extents& extents, common::WorkerId id,
                                       const std::string& warnings) {
  const auto failure = [&](Reason reason, const std::string& what, const std::string& traceback = {}) {
    const common::WorkerProgress seen = extents.ring().progress_of(id);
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
    // The current sample is not at fault.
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
  const common::Seconds heartbeat_interval = idle_heartbeat_interval(common::Seconds(spec.timeout));
  const auto& is_shut_down = ring.header().is_shut_down;

  // The supervisor can only free the claims of a worker that it knows.
  const auto self = static_cast<std::uint32_t>(::getpid());
  for (std::uint32_t pid = 0; (pid = ring.worker(id).pid) != self && is_shut_down == 0;) {
    common::futex_wait(ring.worker(id).pid, pid, std::chrono::milliseconds(50));
  }

  common::Activity::report_in(ring.worker(id));
  common::RingWorker worker(ring, id, filler.divides_tickets());
  common::Extents extents(ring, true);
  std::string warnings;
  SampleWarning::set_handler(
      [&](const std::string& text) { warnings += subject_of(ring.progress_of(id)) + text + '\n'; });
  while (is_shut_down == 0) {
    const std::optional<common::Claim> claim = worker.try_claim();
    if (!claim) {
      worker.wait(heartbeat_interval);
    } else if (const auto message = try_fill(filler, *claim, worker, extents, id, warnings)) {
      worker.publish(*claim, encode_to_fit(*message, worker.max_message_bytes()));
    } else {
      worker.publish(*claim);
    }
  }
}

}  // namespace stoker::daemon

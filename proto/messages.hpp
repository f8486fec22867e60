#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "proto/batch_request.hpp"
#include "proto/cause.hpp"
#include "proto/document.hpp"
#include "proto/field.hpp"
#include "proto/limits.hpp"
#include "proto/ring_layout.hpp"
#include "proto/status.hpp"

namespace stoker::proto {

inline constexpr std::uint32_t kMaxMessageBytes = 16U << 20U;

/// How a stokerd that lost the race for the socket says so, to the client that started it.
inline constexpr std::string_view kAlreadyRunning = "another daemon runs at ";

/// Precedes each message. Its layout is the same in every version, so a mismatch can be named.
struct FrameHeader {
  static constexpr std::uint32_t kMagic = 0x524b5453;  // "STKR"

  std::uint32_t magic = 0;
  std::uint32_t version = 0;
  std::uint32_t bytes = 0;
};

/// Loaders whose name and rank agree read one queue.
struct Share {
  std::string name;
  std::uint32_t rank = 0;
  Document identity;  ///< The options that decide the batches' bytes, which must then agree too.
};

/// Client to supervisor, and on to the template. A connection opens or joins one queue, until it ends.
struct Open {
  /// What the client sends with it, in order. `life` is a file that it holds an fcntl lock on.
  /// The last two come only with a command: `job` is the pickled work of Python workers, and `modules` is
  /// their record of the code that they have imported.
  enum Descriptor : std::uint8_t { life, directory, output, errors, job, modules };

  Document spec;
  std::uint32_t workers = 0;
  std::vector<std::string> environment;
  std::vector<std::uint32_t> cpus;
  std::vector<std::string> command;  ///< Runs a Python template. Empty for a native one.
  Restarts restarts;                 ///< So far, where the queue is being opened again.
  std::optional<Share> share;
  std::optional<std::uint32_t> capacity;  ///< That of the queue that this one replaces.
  std::uint64_t allowance = UINT64_MAX;   ///< The supervisor sets it: what its cap leaves for the ring.
  std::optional<Limits> limits;           ///< The client's, which the queue's processes get too.
  /// Whether the client would start a new daemon, if this one cannot grant the limits and so hangs up.
  bool can_replace_daemon = false;
};

/// The version of each file that a source has opened, by its path. They are the same in two processes only if
/// the file has not changed.
using FileVersions = std::map<std::string, std::uint64_t>;

/// Returns the path of a file that both have, in different versions.
std::optional<std::string> find_changed_file(const FileVersions& before, const FileVersions& now);

/// Template to supervisor, and on to the client once the workers run. The ring's segment comes with it,
/// and for the client of a shared queue, a socket to its scheduler and any `modules` file.
struct Opened {
  RingShape ring;
  std::uint64_t count = 0;
  std::uint64_t fingerprint = 0;
  std::vector<Field> fields;
  std::vector<std::string> classes;
  std::uint32_t seat = 0;
  std::optional<double> timeout{};  ///< That of whoever opened the queue first, unless it is infinite.
  FileVersions files{};
};

/// An open goes on. The supervisor repeats the last text, which may be empty, to show that it is there.
struct Progress {
  std::string text;
};

struct Warning {
  std::string text;
};

/// The answer to a request that cannot be met.
struct Refused {
  std::string text;
  bool by_daemon = true;  ///< Otherwise it is the template's, and the fault is in the spec.
};

/// Supervisor to client; or client to supervisor, where the client found the cause.
struct Killed {
  Cause cause;
};

/// Supervisor to client: a worker has been replaced.
struct Healed {
  std::string text;
  Restarts restarts;
};

/// Supervisor to template. For a Python worker, a file comes with it, in which to dump its stack.
struct StartWorker {
  std::uint32_t worker = 0;
};

/// Template to a worker that it execs, in place of Open. The ring's segment comes with it.
struct BeWorker {
  Document spec;
  RingShape ring;
  std::uint32_t worker = 0;
  FileVersions files{};  ///< The template's.
};

/// Template to supervisor, once the worker has become the supervisor's child.
struct WorkerStarted {
  std::uint32_t worker = 0;
  std::int32_t pid = 0;
};

/// Answered by Status, with every queue or only this connection's.
struct AskStatus {
  bool own = false;
};

/// Answered by Refused, or by the connection's end when the daemon has gone.
struct Stop {
  bool force = false;
};

/// Names a queue by its id, or by the name that it is shared under. Answered by Refused, or by a Status of
/// the queues that it killed.
struct KillQueue {
  std::string queue;
};

/// Supervisor to the scheduler of a shared queue. A socket to the new member comes with it.
struct Join {
  std::uint32_t seat = 0;
  std::optional<double> share_timeout{};  ///< That of the member's own spec.
};

/// Member to scheduler. `handle` is the member's own name for the order.
struct Want {
  std::uint32_t handle = 0;
  BatchRequest order;
  bool fetch = false;
};

/// SharedQueueScheduler to member: the order is in that slot for as long as the slot's ticket has that
/// number.
struct Dealt {
  std::uint32_t handle = 0;
  std::uint32_t slot = 0;
  std::uint64_t number = 0;
};

/// Member to scheduler: it has copied the batch, or no longer wants it.
struct Release {
  std::uint32_t handle = 0;
};

/// SharedQueueScheduler to member, who is to go on with a queue of its own.
struct Dropped {
  std::string why;
};

using Message =
    std::variant<Open, Opened, Progress, Warning, Refused, Killed, StartWorker, WorkerStarted, AskStatus,
                 Status, Stop, BeWorker, Healed, KillQueue, Join, Want, Dealt, Release, Dropped>;

std::string encode(const Message& message);
/// Throws BadMessage.
Message decode(std::string_view bytes);

}  // namespace stoker::proto

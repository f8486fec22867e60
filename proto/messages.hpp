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
#include "proto/lanes.hpp"
#include "proto/limits.hpp"
#include "proto/ring_layout.hpp"
#include "proto/row_blocks.hpp"
#include "proto/status.hpp"

namespace stoker::proto {

/// A spec may list millions of ids or paths.
inline constexpr std::uint32_t kMaxMessageBytes = 256U << 20U;

/// The start of the error that stokerd prints when another daemon has the socket. A client that has started a
/// daemon looks for this text.
inline constexpr std::string_view kAlreadyRunning = "another daemon runs at ";

/// Precedes each message on a socket. Its layout is the same in every version of the protocol, so that a
/// version mismatch can be reported.
struct FrameHeader {
  static constexpr std::uint32_t kMagic = 0x524b5453;  // "STKR"

  std::uint32_t magic = 0;
  std::uint32_t version = 0;
  std::uint32_t bytes = 0;
};

/// Identifies a shared queue. Loaders that give the same name and rank read the same queue.
struct Share {
  std::string name;
  std::uint32_t rank = 0;
  /// The options that determine the batches. Loaders that share a queue must agree on them.
  Document identity;
};

/// Identifies a *snapshot*: a process that a trainer has forked from itself, to become its queue's template.
struct SnapshotIds {
  std::int32_t trainer = 0;  ///< The trainer's pid, as the trainer sees it.
  std::int32_t pid = 0;
};

/// Asks to open or join a queue. The client sends it to the supervisor, which passes it on to the template. A
/// connection has at most one queue, and keeps it until the connection ends.
struct Open {
  /// The descriptors that come with the message, in order. The client holds an fcntl lock on `liveness_lock`
  /// for as long as it lives. The last two come only with a Python queue. `job` holds the pickled work of
  /// the workers, or is a socket to the snapshot. `modules` is the record of the code that they have
  /// imported.
  enum Descriptor : std::uint8_t { liveness_lock, directory, output, errors, job, modules };

  Document spec;
  std::uint32_t workers = 0;
  std::vector<std::string> environment;
  std::vector<std::uint32_t> cpus;
  /// The command that runs a fresh Python template. It is empty for a native queue, and with a snapshot.
  std::vector<std::string> command;
  std::optional<SnapshotIds> snapshot;
  /// Whether the workers may finish their batches when the queue is closed. A worker that is killed could
  /// leave a lock held that it shares with the trainer.
  bool closes_gracefully = false;
  Restarts restarts;  ///< The restarts so far, if the client is opening its queue again.
  std::optional<Share> share;
  std::optional<std::uint32_t> capacity;  ///< The capacity of the queue that this one replaces.
  /// The most memory that the ring may use under --max-ring-memory. The supervisor fills it in.
  std::uint64_t allowance = UINT64_MAX;
  std::optional<Limits> limits;  ///< The client's limits, which the queue's processes get too.
  /// Whether the client will start a new daemon if this one cannot grant the limits and closes the
  /// connection.
  bool can_replace_daemon = false;

  [[nodiscard]] bool runs_python() const { return snapshot || !command.empty(); }
};

/// Maps the path of each file that a source has opened to the file's version. Two processes find the same
/// version only if the file has not changed in between.
using FileVersions = std::map<std::string, std::uint64_t>;

/// Returns the path of a file that is in both maps with different versions, if there is one.
std::optional<std::string> find_changed_file(const FileVersions& before, const FileVersions& now);

/// Describes an opened queue. The template sends it to the supervisor, which passes it on to the client once
/// the workers run. The ring's segment comes with it. A client of a shared queue also gets a socket to the
/// scheduler, and the `modules` file if the queue is a Python one.
struct Opened {
  RingShape ring;
  std::uint64_t count = 0;
  std::uint64_t fingerprint = 0;
  std::vector<Field> fields;
  std::vector<std::string> classes;
  std::uint32_t consumer = 0;  ///< The index of the client's counters in RingHeader::consumers.
  /// The timeout of the client that opened the queue first. It is absent if that is infinite.
  std::optional<double> timeout{};
  FileVersions files{};
  std::optional<StreamShape> stream{};  ///< It is set if the source is a stream, whose count is then 0.
  RowBlocks blocks{};
};

/// Reports that the queue is still opening. The supervisor repeats the template's last text, which may be
/// empty, to show the client that it is alive.
struct Progress {
  std::string text;
};

struct Warning {
  std::string text;
};

/// Answers a request that cannot be met.
struct Refused {
  std::string text;
  /// It is true if the daemon refuses the request, and false if the spec is at fault.
  bool by_daemon = true;
};

/// Reports that the queue has been killed. The supervisor sends it to the clients. A client that finds a
/// cause itself sends it to the supervisor, and a worker publishes it with a run that it could not fill.
struct Killed {
  Cause cause;
};

/// Tells a client that the supervisor has replaced a worker.
struct Healed {
  std::string text;
  Restarts restarts;
};

/// The supervisor sends this to make the template start a worker. For a Python worker, it comes with the file
/// that the worker dumps its stack into.
struct StartWorker {
  std::uint32_t worker = 0;
};

/// The template sends this to a worker that it starts by exec, which has to open the dataset for itself. The
/// ring's segment comes with it.
struct WorkerSetup {
  Document spec;
  RingShape ring;
  std::uint32_t worker = 0;
  FileVersions files{};  ///< The file versions that the template found.
  std::vector<std::uint32_t> cpus{};
};

/// The template sends this once the worker has its parent: the supervisor, or a forked template itself.
struct WorkerStarted {
  std::uint32_t worker = 0;
  std::int32_t pid = 0;
};

/// The supervisor sends this to make a snapshot start a template. The template's socket to the supervisor
/// comes with it, and then the file that the template dumps its stack into.
struct StartTemplate {
  /// Whether the snapshot must stay as it is, to start another template if this one is lost.
  bool keep_snapshot = false;
};

/// This is the first message of a template that a snapshot has started.
struct TemplateStarted {
  std::int32_t pid = 0;
};

/// Describes how a process ended. A forked template sends this for each of its workers, and last for itself.
struct Exit {
  std::int32_t pid = 0;
  std::int32_t signal = 0;  ///< It is 0 if the process exited by itself.
  std::int32_t code = 0;
  bool out_of_memory = false;  ///< Whether the OOM killer killed it. The supervisor fills this in.
  std::uint64_t peak_memory = 0;
};

/// Asks for a Status. It lists every queue, or only this connection's queue if `own` is set.
struct AskStatus {
  bool own = false;
};

/// Asks the daemon to exit. The answer is Refused, or the end of the connection once the daemon has exited.
struct Stop {
  bool force = false;
};

/// Asks the daemon to kill the queues with this id or this share name. The answer is Refused, or a Status
/// that lists the killed queues.
struct KillQueue {
  std::string queue;
};

/// The supervisor sends this to add a member, which is a client of a shared queue, to the queue's scheduler.
/// A socket to the member comes with it.
struct Join {
  std::uint32_t consumer = 0;
  std::optional<double> share_timeout{};  ///< The share_timeout of the member's own spec.
};

/// A member sends this to ask the scheduler for a batch. It chooses `handle`, which identifies the request in
/// later messages.
struct ScheduleBatch {
  std::uint32_t handle = 0;
  BatchRequest request;
  bool fetch = false;
};

/// The scheduler sends this to tell a member which slot its batch is in. The batch stays there for as long as
/// the slot's ticket has this number.
struct BatchScheduled {
  std::uint32_t handle = 0;
  std::uint32_t slot = 0;
  std::uint64_t number = 0;
};

/// A member sends this when it has copied the batch out of its slot, or no longer wants it.
struct Release {
  std::uint32_t handle = 0;
};

/// Tells a member that the scheduler no longer serves it, so that it has to open a queue of its own.
struct MemberDropped {
  std::string why;
};

/// Asks for the names of samples. The client sends it to the supervisor, which passes it on to the template.
struct AskNames {
  static constexpr std::size_t kMostIds = 4096;

  std::uint64_t number = 0;  ///< The answer repeats it, since the client may have abandoned earlier requests.
  std::vector<std::int64_t> ids;
  std::uint32_t consumer = 0;  ///< The supervisor fills it in.
};

/// Answers AskNames. It has no names if the source is a Python dataset, or if an id is out of range.
struct Names {
  std::uint64_t number = 0;
  std::vector<std::string> names;
  std::uint32_t consumer = 0;
};

/// A message is sent with its index in this list, so the order is part of the protocol.
using Message =
    std::variant<Open, Opened, Progress, Warning, Refused, Killed, StartWorker, WorkerStarted, AskStatus,
                 Status, Stop, WorkerSetup, Healed, KillQueue, Join, ScheduleBatch, BatchScheduled, Release,
                 MemberDropped, StartTemplate, TemplateStarted, Exit, AskNames, Names>;

std::string encode(const Message& message);
/// Throws BadMessage if the bytes are not a valid message.
Message decode(std::string_view bytes);

}  // namespace stoker::proto

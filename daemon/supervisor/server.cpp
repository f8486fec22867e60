#include "daemon/supervisor/server.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "common/limits.hpp"
#include "common/random.hpp"
#include "common/socket.hpp"
#include "daemon/supervisor/log.hpp"
#include "proto/version.hpp"

namespace stoker::daemon {
namespace {

using common::Seconds;
using proto::concat;

constexpr Seconds kTick(0.1);
constexpr Seconds kSilentClientTimeout(30);
constexpr std::size_t kMaxClients = 1024;
constexpr std::size_t kMaxQueues = 256;
constexpr std::size_t kErrorsKept = 10;
/// The mean time between two readings of the workers' activities.
constexpr Seconds kSamplingInterval(0.04);

/// Returns the first option in which two identities differ, if there is one.
std::optional<std::string> difference(const proto::Document& one, const proto::Document& other) {
  for (const auto& [first, second] : {std::pair{one, other}, {other, one}}) {
    for (const auto& [option, value] :
         first.members().value_or(std::vector<std::pair<std::string, proto::Document>>())) {
      if (value.pack() != second[option].pack()) return option;
    }
  }
  return std::nullopt;
}

}  // namespace

Server::Client::Client(Server& server, common::Fd socket, int client_pid)
    : pid(client_pid), peer(server.loop_, std::move(socket), [this, &server](common::Received& received) {
        server.on_message(*this, received);
      }) {}

Server::Server(const std::filesystem::path& socket, const Settings& settings)
    : budget_(settings.max_ring_bytes), settings_(settings), time_(kTick * 2), sampling_time_(kTick) {
  become_subreaper();
  // The last five are caught only so that they do not end the daemon. A log beyond `ulimit -f` raises
  // SIGXFSZ.
  loop_.on_signals(std::array{SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ},
                   [this](int signal) { on_signal(signal); });
  listen_at(socket);
}

void Server::run() {
  log_info(concat("Stoker ", proto::kVersion, " listens at ", socket_.string()));
  for (after_event(); !done(); after_event()) loop_.run_one();
  log_info("leaving");
}

void Server::listen_at(const std::filesystem::path& socket) {
  listener_.emplace(loop_, socket, [this](common::Fd connection) { accept(std::move(connection)); });
  socket_ = socket;
}

void Server::accept(common::Fd socket) {
  const ucred peer = common::peer_of(socket.get());
  if (peer.uid != ::geteuid()) {
    common::Channel(std::move(socket)).send(proto::Refused{concat("it belongs to uid ", ::geteuid())});
  } else if (clients_.size() >= kMaxClients) {
    common::Channel(std::move(socket))
        .send(proto::Refused{concat("it has ", kMaxClients, " connections, the limit")});
  } else {
    clients_.emplace_back(*this, std::move(socket), peer.pid);
  }
}

void Server::on_message(Client& client, common::Received& received) {
  proto::Message& message = received.message;
  client.waiting = {};
  if (auto* opening = std::get_if<proto::Open>(&message); opening != nullptr && !client.queue) {
    // The client takes the connection's end as a sign to start a new daemon.
    client.gone = state_ == State::stopping;
    if (!client.gone) open(client, std::move(*opening), std::move(received.fds));
  } else if (const auto* killed = std::get_if<proto::Killed>(&message); killed != nullptr && client.queue) {
    client.queue->fail(client.consumer, killed->cause);
  } else if (auto* names = std::get_if<proto::AskNames>(&message); names != nullptr && client.queue) {
    client.queue->ask_names(client.consumer, std::move(*names));
  } else if (const auto* to_kill = std::get_if<proto::KillQueue>(&message)) {
    kill_queue(client, to_kill->queue);
  } else if (const auto* ask = std::get_if<proto::AskStatus>(&message)) {
    client.peer.send(status(ask->own ? client.queue.get() : nullptr));
  } else if (const auto* request = std::get_if<proto::Stop>(&message)) {
    const std::size_t count = live_queues();
    if (count == 0 || request->force) return stop("`stoker stop --force`");
    client.peer.send(proto::Refused{concat(count, count == 1 ? " queue is" : " queues are", " open")});
  } else {
    throw proto::BadMessage("a message came out of turn");
  }
}

void Server::open(Client& client, proto::Open request, std::vector<common::Fd> fds) {
  if (request.snapshot && request.snapshot->trainer != client.pid) {
    // The pids that the template would report mean other processes here.
    return client.peer.send(proto::Killed{{.reason = proto::Reason::worker_died,
                                           .message = "the daemon runs in another pid namespace",
                                           .needs_fresh_workers = true}});
  }
  const std::optional<double> share_timeout = proto::read_spec(request.spec).share_timeout;
  const auto shared = std::ranges::find_if(queues_, [&](const std::shared_ptr<Queue>& queue) {
    const std::optional<proto::Share>& share = queue->share();
    return request.share && share && queue->machine().live() && share->name == request.share->name &&
           share->rank == request.share->rank;
  });
  std::shared_ptr<Queue> queue = shared == queues_.end() ? nullptr : *shared;
  std::optional<std::string> too_late;
  if (queue) {
    const proto::Share& share = queue->share().value();
    const std::string subject = concat("share \"", share.name, "\"");
    if (const auto option = difference(share.identity, request.share.value().identity)) {
      return client.peer.send(
          proto::Refused{concat(subject, " is in use by queue ", queue->id(), ", which differs in its ",
                                *option, ": make the specs the same, or choose another name"),
                         false});
    }
    if (!queue->takes_members()) {
      too_late = concat(subject,
                        " has begun, so this loader gets a queue of its own; "
                        "share_count=N makes the first batch wait for N loaders");
      request.share.reset();
      queue.reset();
    }
  }
  if (!queue) {
    client.gone = !grant_limits(client, request);
    if (client.gone) return;
    if (too_late) client.peer.send(proto::Warning{*too_late});
    if (live_queues() >= kMaxQueues)
      throw proto::BadMessage(concat("it has ", kMaxQueues, " open queues, the limit"));
    if (live_queues() == 0) oom_ = OomEvidence();
    queue = queues_.emplace_back(
        std::make_shared<Queue>(loop_, ++queues_opened_, budget_, oom_, std::move(request), fds));
  }
  client.consumer =
      queue->join(client.peer, client.pid, std::move(fds.at(proto::Open::liveness_lock)), share_timeout);
  client.queue = std::move(queue);
}

bool Server::grant_limits(Client& client, const proto::Open& request) {
  // A snapshot has inherited the limits.
  if (!request.limits || request.snapshot) return true;
  const std::vector<common::DeniedLimit> denied = common::loosen_limits(*request.limits);
  if (!denied.empty() && settings_.replaceable && request.can_replace_daemon) {
    log_info(concat("pid ", client.pid, " needs another daemon, since this one cannot grant its ",
                    denied.front().name));
    give_up_socket();
    return false;
  }
  std::string names;
  for (const common::DeniedLimit& limit : denied) {
    if (limit.restricts) names += concat(names.empty() ? "" : ", ", limit.name);
  }
  if (names.empty()) return true;
  client.peer.send(proto::Warning{concat("the workers get tighter limits than this job has (", names,
                                         "), since the daemon (pid ", ::getpid(),
                                         ") runs under them: start it without them, or set STOKER_SOCKET to "
                                         "another path")});
  return true;
}

void Server::give_up_socket() {
  if (std::exchange(gave_up_socket_, true)) return;
  listener_.reset();
  if (queues_.empty()) return;
  try {
    listen_at(concat(socket_.string(), ".", ::getpid()));
    log_info(concat("serving the open queues to their end, at ", socket_.string()));
  } catch (const std::exception& error) {
    // The queues do not need the socket. It is only for `stoker status --all`.
    log_warning(error.what());
  }
}

void Server::kill_queue(Client& client, const std::string& name) {
  const bool is_id =
      std::ranges::any_of(queues_, [&](const auto& queue) { return std::to_string(queue->id()) == name; });
  proto::Status killed;
  for (const std::shared_ptr<Queue>& queue : queues_) {
    const std::optional<proto::Share>& share = queue->share();
    if (!queue->machine().live() ||
        !(is_id ? std::to_string(queue->id()) == name : share && share->name == name))
      continue;
    queue->kill({.reason = proto::Reason::stopped,
                 .message = concat("it was stopped by `stoker kill` (pid ", client.pid, ")")});
    killed.queues.push_back(queue->status());
  }
  if (!killed.queues.empty()) return client.peer.send(killed);
  client.peer.send(proto::Refused{is_id ? concat("queue ", name, " has ended already")
                                        : concat("no open queue has the id or share name \"", name, "\"")});
}

void Server::on_signal(int signal) {
  if (signal == SIGCHLD) return reap_children();
  if (signal != SIGINT && signal != SIGTERM) return;
  if (state_ == State::draining && signal == SIGINT) return stop("a second interrupt");
  if (state_ != State::serving) return;
  // Pre-emption signals every process of a job, and the trainer still has a checkpoint to write.
  state_ = State::draining;
  if (live_queues() == 0) return;
  const auto& timeout = settings_.stop_timeout;
  log_info(concat("serving the open queues to their end",
                  timeout ? concat(", for ", timeout->count(), " s at most") : "", "; SIGINT kills them"));
}

void Server::reap_children() {
  while (std::optional<Exit> exit = reap()) {
    log_debug(exit->signal != 0 ? concat("pid ", exit->pid, " died of signal ", exit->signal)
                                : concat("pid ", exit->pid, " left with code ", exit->code));
    exit->out_of_memory = exit->signal == SIGKILL && oom_.take_kill();
    for (const std::shared_ptr<Queue>& queue : queues_) {
      if (queue->exited(*exit)) break;
    }
  }
}

void Server::tick() {
  tick_scheduled_ = false;
  const Seconds elapsed = time_.advance();
  if (live_queues() > 0) oom_.tick(elapsed);
  idle_ = clients_.empty() ? idle_ + elapsed : Seconds();
  if (state_ == State::stopping) stopping_for_ += elapsed;
  if (state_ == State::draining) draining_for_ += elapsed;
  if (const auto& timeout = settings_.stop_timeout;
      state_ == State::draining && timeout && draining_for_ >= *timeout) {
    stop(concat("a signal, and this queue outlasted its --stop-timeout of ", timeout->count(), " s"));
  }
  for (const std::shared_ptr<Queue>& queue : queues_) queue->tick(elapsed);
  for (Client& client : clients_) {
    if (client.gone || !client.queue) client.waiting += elapsed;
    if (client.queue ? !client.queue->alive(client.consumer) : client.waiting > kSilentClientTimeout)
      client.gone = true;
  }
}

void Server::sample_activities() {
  sampling_scheduled_ = false;
  const Seconds span = sampling_time_.advance();
  for (const std::shared_ptr<Queue>& queue : queues_) queue->sample_activities(span);
}

void Server::after_event() {
  for (const std::shared_ptr<Queue>& queue : queues_) queue->check_forked_template();
  clients_.remove_if([](Client& client) {
    if (!client.gone && !client.peer.ended()) return false;
    if (!std::exchange(client.gone, true) && !client.peer.fault().empty()) {
      log_warning(concat("dropped pid ", client.pid, ": ", client.peer.fault()));
    }
    if (!client.queue) return true;
    client.queue->leave(client.consumer);
    // The connection is closed last, which tells a closing client that its workers have gone.
    const QueueMachine& machine = client.queue->machine();
    return machine.live() || machine.finished() || client.waiting > kKillTimeout;
  });
  queues_.remove_if([this](const std::shared_ptr<Queue>& queue) {
    if (queue.use_count() > 1) return false;
    if (const auto& error = queue->error()) errors_.push_back(*error);
    if (errors_.size() > kErrorsKept) errors_.erase(errors_.begin());
    return true;
  });
  if (!sampling_scheduled_ && live_queues() > 0) {
    sampling_scheduled_ = true;
    // The intervals vary, so that the readings cannot fall into step with a trainer's loop.
    const auto jitter = static_cast<double>(common::derive(0, ++samplings_) % 1000) / 1000;
    loop_.after(kSamplingInterval * (0.5 + jitter), [this] { sample_activities(); });
  }
  if (!tick_scheduled_ && (!clients_.empty() || settings_.idle_exit)) {
    tick_scheduled_ = true;
    loop_.after(kTick, [this] { tick(); });
  }
}

void Server::stop(const std::string& why) {
  state_ = State::stopping;
  for (const std::shared_ptr<Queue>& queue : queues_) {
    queue->kill({.reason = proto::Reason::stopped,
                 .message = concat("the daemon (pid ", ::getpid(), ") was stopped by ", why)});
  }
}

std::size_t Server::live_queues() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(queues_, [](const auto& queue) { return queue->machine().live(); }));
}

bool Server::done() const {
  if (gave_up_socket_ && queues_.empty()) return true;
  if (state_ == State::serving)
    return clients_.empty() && settings_.idle_exit && idle_ >= *settings_.idle_exit;
  return stopping_for_ > kKillTimeout ||
         std::ranges::all_of(queues_, [](const auto& queue) { return queue->machine().finished(); });
}

proto::Status Server::status(const Queue* only) const {
  proto::Status status{::getpid(), std::string(proto::kVersion), socket_, settings_.max_ring_bytes, {}, {}};
  for (const std::shared_ptr<Queue>& queue : queues_) {
    if (only == nullptr || only == queue.get()) status.queues.push_back(queue->status());
  }
  if (only == nullptr) status.errors = errors_;
  return status;
}

}  // namespace stoker::daemon

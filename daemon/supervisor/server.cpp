#include "daemon/supervisor/server.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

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

}  // namespace

Server::Client::Client(Server& server, common::Fd socket, int client_pid)
    : pid(client_pid), peer(server.loop_, std::move(socket), [this, &server](common::Received& received) {
        server.hear(*this, received);
      }) {}

Server::Server(const std::filesystem::path& socket, const Settings& settings)
    : listener_(socket), listening_(loop_, listener_.fd()), settings_(settings), time_(kTick * 2) {
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  loop_.on_signals(std::array{SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE},
                   [this](int signal) { on_signal(signal); });
  listening_.when_readable([this] { accept(); });
}

void Server::run() {
  log_info(concat("Stoker ", proto::kVersion, " listens at ", listener_.path().string()));
  for (tidy(); !done(); tidy()) loop_.run_one();
  log_info("leaving");
}

void Server::accept() {
  const auto listen = [this] { listening_.when_readable([this] { accept(); }); };
  common::Fd socket = listener_.accept();
  // With no descriptor to spare, the connection waits in the backlog, and asking at once would spin.
  if (!socket && errno != EAGAIN) return loop_.after(kTick, listen);
  listen();
  if (!socket) return;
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

void Server::hear(Client& client, common::Received& received) {
  const proto::Message& message = received.message;
  client.waiting = {};
  if (const auto* open = std::get_if<proto::Open>(&message); open != nullptr && !client.queue) {
    // The client takes the connection's end as a sign to start a new daemon.
    client.gone = state_ == State::stopping;
    if (client.gone) return;
    if (live_queues() >= kMaxQueues)
      throw proto::BadMessage(concat("it has ", kMaxQueues, " open queues, the limit"));
    if (live_queues() == 0) oom_ = OomEvidence();
    client.queue = std::make_unique<Queue>(loop_, ++queues_opened_, client.peer, client.pid, *open,
                                           std::move(received.fds));
  } else if (const auto* killed = std::get_if<proto::Killed>(&message); killed != nullptr && client.queue) {
    client.queue->kill(killed->cause);
  } else if (const auto* ask = std::get_if<proto::AskStatus>(&message)) {
    client.peer.send(status(ask->own ? &client : nullptr));
  } else if (const auto* request = std::get_if<proto::Stop>(&message)) {
    const std::size_t count = live_queues();
    if (count == 0 || request->force) return stop("`stoker stop --force`");
    client.peer.send(proto::Refused{concat(count, count == 1 ? " queue is" : " queues are", " open")});
  } else {
    throw proto::BadMessage("a message came out of turn");
  }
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
    exit->out_of_memory = exit->signal == SIGKILL && oom_.take_kill();
    for (Client& client : clients_) {
      if (client.queue && client.queue->exited(*exit)) break;
    }
  }
}

void Server::tick() {
  tick_due_ = false;
  const Seconds elapsed = time_.advance();
  if (live_queues() > 0) oom_.tick(elapsed);
  idle_ = clients_.empty() ? idle_ + elapsed : Seconds();
  if (state_ == State::stopping) stopping_for_ += elapsed;
  if (state_ == State::draining) draining_for_ += elapsed;
  if (const auto& timeout = settings_.stop_timeout;
      state_ == State::draining && timeout && draining_for_ >= *timeout) {
    stop(concat("a signal, and this queue outlasted its --stop-timeout of ", timeout->count(), " s"));
  }
  for (Client& client : clients_) {
    if (client.gone || !client.queue) client.waiting += elapsed;
    if (client.queue) client.queue->tick(elapsed);
    if (client.queue ? !client.queue->client_alive() : client.waiting > kSilentClientTimeout)
      client.gone = true;
  }
}

void Server::tidy() {
  clients_.remove_if([](Client& client) {
    if (!client.gone && !client.peer.ended()) return false;
    if (!std::exchange(client.gone, true) && !client.peer.fault().empty()) {
      log_warning(concat("dropped pid ", client.pid, ": ", client.peer.fault()));
    }
    if (client.queue) client.queue->close();
    // The connection ends last, which tells a closing client that its workers have gone.
    return !client.queue || client.queue->machine().finished() || client.waiting > kKillTimeout;
  });
  if (!tick_due_ && (!clients_.empty() || settings_.idle_exit)) {
    tick_due_ = true;
    loop_.after(kTick, [this] { tick(); });
  }
}

void Server::stop(const std::string& why) {
  state_ = State::stopping;
  for (Client& client : clients_) {
    if (!client.queue) continue;
    client.queue->kill({.reason = proto::Reason::stopped,
                        .message = concat("the daemon (pid ", ::getpid(), ") was stopped by ", why)});
  }
}

std::size_t Server::live_queues() const {
  return static_cast<std::size_t>(std::count_if(clients_.begin(), clients_.end(), [](const Client& client) {
    return client.queue && client.queue->machine().live();
  }));
}

bool Server::done() const {
  if (state_ == State::serving)
    return clients_.empty() && settings_.idle_exit && idle_ >= *settings_.idle_exit;
  return stopping_for_ > kKillTimeout ||
         std::all_of(clients_.begin(), clients_.end(), [](const Client& client) {
           return !client.queue || client.queue->machine().finished();
         });
}

proto::Status Server::status(const Client* only) const {
  proto::Status status{::getpid(), std::string(proto::kVersion), listener_.path(), {}};
  for (const Client& client : clients_) {
    if (client.queue && (only == nullptr || only == &client)) status.queues.push_back(client.queue->status());
  }
  return status;
}

}  // namespace stoker::daemon

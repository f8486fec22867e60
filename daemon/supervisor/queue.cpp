#include "daemon/supervisor/queue.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <ctime>

#include "common/errors.hpp"
#include "common/resources.hpp"
#include "common/socket.hpp"
#include "daemon/supervisor/log.hpp"
#include "daemon/worker/inheritance.hpp"
#include "proto/address.hpp"

namespace stoker::daemon {
namespace {

using common::Seconds;
using proto::concat;
using State = QueueMachine::State;

void check_complete(const proto::Open& open, std::span<const common::Fd> fds) {
  const std::size_t expected = open.runs_python() ? proto::Open::modules + 1 : proto::Open::job;
  if (fds.size() != expected || open.workers < 1 || open.workers > proto::kMaxWorkers ||
      (open.snapshot && (open.snapshot->pid <= 1 || open.share))) {
    throw proto::BadMessage("a request to open a queue is incomplete");
  }
}

common::Fd make_stack_file() {
  common::Fd file =
      common::Fd::checked(::memfd_create("stoker-stack", MFD_CLOEXEC), "cannot make a stack file");
  ::fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

/// Starts the template. For a Python queue it first fills `stack_files`.
Spawned spawn_for(const proto::Spec& spec, const proto::Open& open, std::span<const common::Fd> fds,
                  std::vector<common::Fd>& stack_files) {
  check_complete(open, fds);
  if (!open.runs_python()) return spawn_template(open, fds, -1);
  while (stack_files.size() <= open.workers) stack_files.push_back(make_stack_file());
  const int stack_file = stack_files.back().get();
  return open.snapshot ? request_template(open, fds, stack_file, spec.restarts > 0)
                       : spawn_template(open, fds, stack_file);
}

QueueMachine::Settings settings_for(const proto::Spec& spec, const proto::Open& open) {
  const bool python = open.runs_python();
  // An interpreter may take minutes to import its frameworks from a cold network disk.
  return {.workers = open.workers,
          .timeout = Seconds(spec.timeout),
          .open_timeout = Seconds(std::max(spec.timeout, python ? 300.0 : 10.0)),
          .seed = spec.seed,
          .restarts = spec.restarts,
          .skip = spec.on_error == proto::OnError::skip,
          .earlier = open.restarts,
          .python = python};
}

/// Returns text such as "image_folder imagenet/train".
std::string describe_source(const proto::Document& source) {
  std::string text = source["kind"].text().value_or("?");
  if (source["source"].members()) text += " of " + describe_source(source["source"]);
  for (const char* option : {"path", "paths", "images"}) {
    const std::vector<proto::Document> given = source[option].list().value_or(std::vector{source[option]});
    if (const auto path = given.empty() ? std::nullopt : given[0].text())
      text += concat(" ", proto::without_secrets(*path), given.size() > 1 ? ", ..." : "");
  }
  return text;
}

}  // namespace

Queue::Queue(EventLoop& loop, std::uint64_t id, RingBudget& budget, OomEvidence& oom, proto::Open open,
             std::span<common::Fd> fds)
    : id_(id),
      spec_(proto::read_spec(open.spec)),
      source_(describe_source(spec_.source)),
      share_(open.share),
      cpus_(common::Resources().usable_cpus(open.cpus.size())),
      account_(budget),
      oom_(oom),
      closes_gracefully_(open.closes_gracefully),
      has_forked_template_(open.snapshot.has_value()),
      spawned_(spawn_for(spec_, open, fds, stack_files_)),
      template_(loop, std::move(spawned_.control),
                [this](common::Received& received) { on_template_message(received); }),
      machine_(settings_for(spec_, open), spawned_.pid, *this) {
  open.allowance = account_.allowance();
  template_.send(open);
  if (share_ && !open.command.empty()) modules_ = std::move(fds[proto::Open::modules]);
}

common::ConsumerId Queue::join(Peer& peer, int pid, common::Fd liveness_lock,
                               std::optional<double> share_timeout) {
  auto scheduler_sockets = share_ ? common::socket_pair() : std::pair<common::Fd, common::Fd>();
  const common::ConsumerId consumer = consumers_.add(peer, pid, std::move(liveness_lock));
  consumers_[consumer].scheduler_sockets = std::move(scheduler_sockets);
  consumers_[consumer].share_timeout = share_timeout;
  log_info(concat("queue ", id_, ": pid ", pid, consumer == 0 ? " opens " : " shares ", source_));
  if (machine_.state() == State::running) send_ring_to(consumer);
  return consumer;
}

void Queue::leave(common::ConsumerId consumer) {
  // A client that has died no longer needs any lock that it shares with its workers.
  const bool gracefully = closes_gracefully_ && machine_.live() && alive(consumer);
  consumers_.leave(consumer);
  if (!consumers_.present().empty() || machine_.state() == State::closed) return;
  log_info(concat("queue ", id_, ": closed"));
  machine_.close(gracefully);
}

void Queue::fail(common::ConsumerId consumer, const proto::Cause& cause) {
  if (consumers_.present() == std::vector{consumer}) return kill(cause);
  if (!machine_.live()) return;
  log_warning(concat("queue ", id_, ": for pid ", consumers_[consumer].pid, ", ", cause.message));
  record_error(to_string(cause));
  leave(consumer);
}

void Queue::ask_names(common::ConsumerId consumer, proto::AskNames request) {
  if (request.ids.size() > proto::AskNames::kMostIds) throw proto::BadMessage("it asks for too many names");
  request.consumer = consumer;
  if (machine_.state() == State::running) template_.send(request);
}

bool Queue::takes_members() const {
  return consumers_.joined() < proto::kMaxConsumers &&
         (!ring_ || std::ranges::all_of(
                        ring_->header().consumers,
                        [](const proto::ConsumerCounters& counters) { return counters.delivered == 0; }));
}

void Queue::on_template_message(common::Received& received) {
  proto::Message& message = received.message;
  machine_.template_progressed();
  if (const auto* started = std::get_if<proto::WorkerStarted>(&message)) return on_worker_started(*started);
  if (on_forked_template_message(message) || !machine_.live()) return;
  if (auto* progress = std::get_if<proto::Progress>(&message)) {
    progress_ = std::move(progress->text);
  } else if (const auto* warning = std::get_if<proto::Warning>(&message)) {
    warn(warning->text);
  } else if (const auto* names = std::get_if<proto::Names>(&message)) {
    if (Peer* peer = consumers_[names->consumer].peer) peer->send(message);
  } else if (const auto* refused = std::get_if<proto::Refused>(&message)) {
    if (machine_.state() != State::opening)
      return kill({.reason = proto::Reason::worker_died, .message = refused->text});
    refuse(*refused);
  } else if (auto* opened = std::get_if<proto::Opened>(&message); opened != nullptr && !ring_) {
    on_opened(std::move(*opened), std::move(received.fds.at(0)));
  } else {
    throw proto::BadMessage("it sent a message out of turn");
  }
}

void Queue::on_opened(proto::Opened opened, common::Fd segment) {
  ring_.emplace(common::Segment(std::move(segment)), opened.ring);
  try {
    // Another queue may have opened since the template was told its allowance.
    common::check_allowance(ring_->segment().resident_bytes(), account_.allowance());
  } catch (const common::OutOfMemory& error) {
    return refuse({concat(error.what(), ". Lower batch_size or capacity."), false});
  }
  account_.set(ring_->segment().resident_bytes());
  ring_->header().allowance = account_.allowance();
  ring_->header().epoch = machine_.restarts().epoch;
  if (std::isfinite(spec_.timeout)) opened.timeout = spec_.timeout;
  opened_ = std::move(opened);
  progress_.clear();
  const std::uint32_t readers = ring_->shape().readers;
  // The template's stack file stays the last.
  if (readers > 0 && !stack_files_.empty()) stack_files_.insert(stack_files_.end() - 1, make_stack_file());
  machine_.template_opened(readers);
}

void Queue::refuse(const proto::Refused& refused) {
  log_warning(concat("queue ", id_, ": ", refused.text));
  record_error(refused.text);
  consumers_.send(refused);
  machine_.close();
}

void Queue::record_error(const std::string& text) {
  if (!error_) error_ = {id_, source_, std::time(nullptr), text};
}

void Queue::on_worker_started(const proto::WorkerStarted& started) {
  const auto early = std::find_if(early_exits_.begin(), early_exits_.end(),
                                  [&](const Exit& exit) { return exit.pid == started.pid; });
  const std::optional<Exit> exit = early == early_exits_.end() ? std::nullopt : std::optional(*early);
  if (--workers_awaited_ == 0) early_exits_.clear();
  // A pid that has been reaped may have been reused, so a queue that has ended must not try to kill it.
  if (!exit || machine_.live()) machine_.worker_started(started.worker, started.pid);
  if (exit) machine_.exited(*exit);
}

bool Queue::exited(const Exit& exit) {
  if (has_forked_template_) return false;
  // The template's last messages are handled first, since they may say why it died.
  if (exit.pid == spawned_.pid) template_.drain();
  // The template may have forked a worker that it never reported. A stopped worker would not end by itself.
  if (exit.pid == spawned_.pid && workers_awaited_ > 0) kill_session(spawned_.pid);
  if (machine_.exited(exit)) return true;
  if (workers_awaited_ > 0) early_exits_.push_back(exit);
  return false;
}

void Queue::kill_after_template_fault() {
  if (template_.fault().empty()) return;
  kill({.reason = proto::Reason::worker_died,
        .message = "the queue's template process failed: " + template_.fault()});
}

void Queue::tick(Seconds elapsed) {
  kill_after_template_fault();
  if (ending_for_) *ending_for_ += elapsed;
  // A forked template that is stopped or stuck cannot end by itself.
  if (has_forked_template_ && ending_for_ && *ending_for_ >= Seconds(1)) kill_group(spawned_.pid);
  machine_.tick(elapsed);
  if (machine_.state() == State::running) {
    ++ring_.value().header().heartbeat;
    account_.set(ring_.value().segment().resident_bytes());
    ring_.value().header().allowance = account_.allowance();
    read_consumer_counters();
  } else if (machine_.live()) {
    consumers_.send_if_idle(proto::Progress{progress_});
  }
  // A killed queue is still listed in the status, but its ring can be freed.
  if (machine_.finished() && !consumers_.has_backlog()) ring_.reset();
}

void Queue::start_worker(common::WorkerId worker) {
  ++workers_awaited_;
  if (stack_files_.empty()) return template_.send(proto::StartWorker{worker});
  clear_stack(worker);
  template_.send(proto::StartWorker{worker}, std::array{stack_files_.at(worker).get()});
}

bool Queue::ask_for_stack(common::WorkerId worker, int pid) {
  clear_stack(worker);
  return !stack_files_.empty() && ::kill(pid, stack_signal()) == 0;
}

void Queue::clear_stack(common::WorkerId worker) {
  if (!stack_files_.empty()) std::ignore = ::ftruncate(stack_files_.at(worker).get(), 0);
}

std::string Queue::stack_of(common::WorkerId worker) {
  if (stack_files_.empty()) return {};
  std::string text(16384, '\0');
  text.resize(static_cast<std::size_t>(
      std::max<ssize_t>(::pread(stack_files_.at(worker).get(), text.data(), text.size(), 0), 0)));
  // A crash's dump ends with a list of every extension module that is loaded.
  text.resize(std::min(text.size(), text.find("\nExtension modules:")));
  // In a forked worker, the trainer's own frames lie below those of the worker's program.
  text.resize(std::min(text.size(), text.find('\n', text.find("/stoker/_workers/snapshot.py"))));
  text.resize(text.find_last_not_of('\n') + 1);
  return text;
}

void Queue::shut_down_ring() {
  if (ring_) ring_->shut_down();
  account_.set(0);
}

void Queue::announce_open() {
  read_consumer_counters();
  for (const common::ConsumerId consumer : consumers_.present()) send_ring_to(consumer);
}

void Queue::send_ring_to(common::ConsumerId consumer) {
  const Consumers::Consumer& client = consumers_[consumer];
  std::vector<int> fds{ring_.value().segment().fd()};
  if (share_) {
    template_.send(proto::Join{consumer, client.share_timeout},
                   std::array{client.scheduler_sockets.second.get()});
    fds.push_back(client.scheduler_sockets.first.get());
    if (modules_) fds.push_back(modules_.get());
  }
  opened_.value().consumer = consumer;
  client.peer->send(opened_.value(), fds);
}

void Queue::announce_healing(const std::string& text, const proto::Restarts& restarts) {
  log_warning(concat("queue ", id_, ": ", text));
  consumers_.send(proto::Healed{text, restarts});
}

void Queue::announce_death(const proto::Cause& cause) {
  log_error(concat("queue ", id_, ": ", cause.message));
  record_error(to_string(cause));
  consumers_.send(proto::Killed{cause});
}

void Queue::warn(const std::string& text) {
  log_warning(concat("queue ", id_, ": ", text));
  consumers_.send_if_idle(proto::Warning{text});
}

}  // namespace stoker::daemon

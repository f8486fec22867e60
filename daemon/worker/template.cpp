#include "daemon/worker/template.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <thread>

#include "common/channel.hpp"
#include "common/limits.hpp"
#include "common/resources.hpp"
#include "daemon/helpers/python_helper.hpp"
#include "daemon/pipeline/stager.hpp"
#include "daemon/sources/files/file_watch.hpp"
#include "daemon/worker/child_workers.hpp"
#include "daemon/worker/forking.hpp"
#include "daemon/worker/inheritance.hpp"
#include "daemon/worker/job_signals.hpp"
#include "daemon/worker/ring_sizing.hpp"
#include "daemon/worker/sample_lengths.hpp"
#include "daemon/worker/shared_queue_scheduler.hpp"
#include "daemon/worker/worker.hpp"

namespace stoker::daemon {
namespace {

using common::Channel;
using common::Fd;
using namespace std::chrono_literals;

/// Keeps malloc from returning freed memory to the kernel. Codecs allocate for each image, and would
/// otherwise take a fault on every page each time.
void keep_freed_memory() {
  ::mallopt(M_MMAP_THRESHOLD, 16 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 32 << 20);
}

/// The template's end of its socket to the supervisor.
class Control final : public Reporter {
 public:
  explicit Control(int socket) : channel_(Fd(socket)) { ::fcntl(socket, F_SETFD, FD_CLOEXEC); }

  [[nodiscard]] int fd() const { return channel_.fd(); }

  void send(const proto::Message& message, std::span<const int> fds = {}) {
    channel_.send(message, fds);
    while (!channel_.flush()) std::this_thread::sleep_for(1ms);
  }

  /// Waits for a message, or returns nothing once the other end has closed. `until_readable` does the
  /// template's other work, until the descriptor that it gets is readable.
  std::optional<common::Received> receive(const std::function<void(int)>& until_readable = [](int /*fd*/) {
  }) {
    while (!channel_.ended()) {
      until_readable(fd());
      if (auto received = channel_.receive(1h)) return received;
    }
    return std::nullopt;
  }

  void progress(const std::string& text) override {
    const common::Clock::time_point now = common::Clock::now();
    if (now - last_progress_ < 50ms) return;
    last_progress_ = now;
    send(proto::Progress{text});
  }

  void warn(const std::string& text) override { send(proto::Warning{text}); }

  void opened_file(const std::string& path, std::uint64_t version) override {
    // The list is limited, because the message that carries it must fit in a socket's buffer.
    constexpr std::size_t kMostNamed = 100;
    std::uint64_t& known = files_[files_.size() < kMostNamed ? path : "one of its later files"];
    known = common::derive(known, version);
  }

  void opened_source(Source& source) override { source_ = &source; }

  void answer(const proto::AskNames& request) {
    proto::Names reply{request.number, {}, request.consumer};
    const auto exists = [&](std::int64_t id) {
      return stream() != nullptr ? stream()->knows(id)
                                 : static_cast<std::uint64_t>(id) < source_->info().count;
    };
    if (source_ != nullptr && std::ranges::all_of(request.ids, exists)) {
      for (const std::int64_t id : request.ids) reply.names.emplace_back(source_->key(id));
    }
    send(reply);
  }

  /// Returns null for a Python dataset.
  [[nodiscard]] Source* source() const { return source_; }
  /// Returns the queue's source if that is a stream, and otherwise null.
  [[nodiscard]] StreamSource* stream() const { return dynamic_cast<StreamSource*>(source_); }
  [[nodiscard]] proto::RowBlocks blocks() const {
    return source_ != nullptr ? source_->info().blocks : proto::RowBlocks();
  }
  [[nodiscard]] const proto::FileVersions& files() const { return files_; }

  [[nodiscard]] common::Seconds timeout() const override { return timeout_; }
  [[nodiscard]] bool skips_bad_samples() const override { return skips_; }

  std::unique_ptr<Filler> open(const proto::Spec& spec, std::uint32_t workers,
                               const FillerFactory& make_filler) {
    helper_settings() = {spec.python, workers};
    timeout_ = common::Seconds(spec.timeout);
    skips_ = spec.on_error == proto::OnError::skip;
    return make_filler(spec, *this);
  }

 private:
  Channel channel_;
  common::Clock::time_point last_progress_;
  common::Seconds timeout_{};
  bool skips_ = false;
  proto::FileVersions files_;
  Source* source_ = nullptr;  ///< It stays null for a Python dataset.
};

[[noreturn]] void become_worker(const common::Ring& ring, common::WorkerId id, Filler& filler,
                                const proto::Spec& spec, const Control& control) {
  ::prctl(PR_SET_NAME, "stoker-worker");
  ::close(control.fd());
  try {
    if (id == ring.shape().row_workers()) {
      ::prctl(PR_SET_NAME, "stoker-reader");
      // Each lane that reads from a server takes three descriptors.
      common::allow_many_descriptors();
      work(ring, id, *make_stager(*control.stream(), spec), spec);
    } else {
      filler.start(id, ring.shape().row_workers());
      work(ring, id, filler, spec);
      filler.finish();
    }
  } catch (const std::exception& error) {
    std::cerr << proto::printable(proto::concat("stoker: worker ", id, ": ", error.what())) << std::endl;
    ::_exit(1);
  }
  ::_exit(0);
}

/// Runs a worker that was started by exec, and so has to open the dataset for itself.
[[noreturn]] void run_execed_worker(common::Received& received, Control& control,
                                    const FillerFactory& make_filler) {
  const auto& setup = std::get<proto::WorkerSetup>(received.message);
  common::set_cpu_affinity(setup.cpus);
  const proto::Spec spec = proto::read_spec(setup.spec);
  const common::Ring ring(common::Segment(std::move(received.fds.at(0))), setup.ring);
  std::unique_ptr<Filler> filler;
  try {
    filler = control.open(spec, ring.shape().row_workers(), make_filler);
    if (const auto file = proto::find_changed_file(setup.files, control.files()))
      throw FileChanged(*file, "changed");
  } catch (const std::exception& error) {
    // Nothing reads this worker's socket, but the supervisor includes the stack file in its report of the
    // death.
    common::write_all(kStackFd, error.what());
    ::_exit(1);
  }
  become_worker(ring, setup.worker, *filler, spec, control);
}

/// Returns each sample's length if the spec has batch_by, and otherwise nothing.
std::vector<double> lengths_for(const proto::Spec& spec, const proto::Open& open, Filler& filler,
                                Control& control, const TemplateSetup& setup) {
  if (!spec.batch_by) return {};
  if (control.stream() != nullptr)
    throw proto::BadSpec("batch_by cannot be used with a stream, whose samples are not known in advance");
  if (filler.info().count == 0) throw proto::BadSpec("batch_by needs a dataset that has at least one sample");
  const std::unique_ptr<LengthMeter> meter = filler.length_meter(spec);
  const auto around_fork = [&](const std::function<int()>& fork) {
    const int pid = filler.around_fork(fork);
    if (pid == 0 && setup.forked()) setup.inherited->reopen();
    return pid;
  };
  const std::uint32_t processes = !open.command.empty() && has_other_threads() ? 0 : open.workers;
  return find_lengths({*meter, control.source(), *spec.batch_by, control, processes, around_fork},
                      filler.info().count, control.files());
}

void open_and_serve(const proto::Open& open, Control& control, const FillerFactory& make_filler,
                    const TemplateSetup& setup, std::optional<ChildWorkers>& children) {
  // soxr links OpenMP. Under OMP_PROC_BIND, that binds a process to one CPU as soon as it is loaded.
  common::set_cpu_affinity(open.cpus);
  proto::Spec spec = proto::read_spec(open.spec);
  const std::unique_ptr<Filler> filler = control.open(spec, open.workers, make_filler);
  const auto stream = control.stream() != nullptr ? control.stream()->info().stream : std::nullopt;
  if (stream && open.share) throw proto::BadSpec("share cannot be used with a stream");
  std::vector<double> lengths = lengths_for(spec, open, *filler, control, setup);
  if (spec.batch_by) spec.batch_size = spec.batch_by->typical_rows(lengths);
  const common::Ring ring = make_ring(spec, open, *filler, stream.has_value(), control);
  if (spec.batch_by) ring.store_lengths(std::exchange(lengths, {}));
  const SourceInfo& info = filler->info();
  control.send(proto::Opened{ring.shape(),
                             info.count,
                             info.fingerprint,
                             info.fields,
                             info.classes,
                             0,
                             {},
                             control.files(),
                             stream,
                             control.blocks()},
               std::array{ring.segment().fd()});
  // A forked template shares its free memory with the trainer, and trimming would only copy pages.
  if (!setup.forked()) ::malloc_trim(0);
  auto scheduler =
      open.share ? std::make_unique<SharedQueueScheduler>(ring, info.fields, spec, control) : nullptr;
  if (setup.forked()) children.emplace([&](const proto::Message& report) { control.send(report); });
  const auto until_readable = [&](int fd) {
    if (scheduler) scheduler->serve_until_readable(fd);
    if (children) children->watch_until_readable(fd);
  };
  while (auto request = control.receive(until_readable)) {
    if (const auto* join = std::get_if<proto::Join>(&request->message); join != nullptr && scheduler) {
      scheduler->join(*join, std::move(request->fds.at(0)));
      continue;
    }
    if (const auto* ask = std::get_if<proto::AskNames>(&request->message)) {
      control.answer(*ask);
      continue;
    }
    const common::WorkerId id = std::get<proto::StartWorker>(request->message).worker;
    const int stack_file = request->fds.empty() ? -1 : request->fds[0].get();
    // A fork would copy the locks that other threads hold, but not the threads that would free them.
    const bool exec = !open.command.empty() && has_other_threads();
    const int pid = exec ? exec_worker(open, {open.spec, ring.shape(), id, control.files(), open.cpus},
                                       ring.segment().fd(), stack_file)
                         : filler->around_fork([&] { return children ? children->fork(id) : fork_worker(); });
    if (pid == 0) {
      scheduler.reset();
      if (stack_file >= 0) ::dup3(stack_file, setup.stack_file, O_CLOEXEC);
      if (setup.forked()) setup.inherited->reopen();
      request.reset();
      become_worker(ring, id, *filler, spec, control);
    }
    control.send(proto::WorkerStarted{id, pid});
  }
}

}  // namespace

int run_template(const FillerFactory& make_filler, const TemplateSetup& setup) {
  ::prctl(PR_SET_NAME, "stoker-template");
  keep_freed_memory();
  Control control(setup.control);
  if (setup.forked()) {
    control.send(proto::TemplateStarted{::getpid()});
  } else {
    survive_job_signals();
  }
  // This outlives the handler below, so that an error is reported before the exits that follow from it.
  std::optional<ChildWorkers> children;
  try {
    auto first = control.receive();
    if (first && std::holds_alternative<proto::WorkerSetup>(first->message))
      run_execed_worker(*first, control, make_filler);
    if (first) open_and_serve(std::get<proto::Open>(first->message), control, make_filler, setup, children);
    return 0;
  } catch (const std::exception& error) {
    control.send(proto::Refused{error.what(), false});
    return 1;
  }
}

}  // namespace stoker::daemon

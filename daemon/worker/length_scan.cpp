#include "daemon/worker/length_scan.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <deque>
#include <thread>

#include "common/fd.hpp"
#include "common/spawn.hpp"
#include "daemon/cache/bytes.hpp"
#include "daemon/cache/stamp.hpp"
#include "daemon/changed_values.hpp"
#include "daemon/sources/files/file_reader.hpp"
#include "daemon/worker/job_signals.hpp"
#include "daemon/worker/openmp_marks.hpp"
#include "proto/cause.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

using IdAt = std::function<std::uint64_t(std::uint64_t)>;

/// The record of a file in a list. Its path follows it.
struct ListedFile {
  Stamp stamp{};
  std::int64_t size = 0;
  std::uint64_t path_bytes = 0;

  static ListedFile at(const std::string& path) {
    struct stat info {};
    if (::stat(path.c_str(), &info) != 0) return {.path_bytes = path.size()};
    return {Stamp::of(info), info.st_size, path.size()};
  }
  bool operator==(const ListedFile&) const = default;
};

/// While it lives, it adds each file that a FileReader reads to a list.
class FileLister {
 public:
  explicit FileLister(std::string& list) {
    FileReader::set_observer([&list](const std::string& path) {
      const ListedFile file = ListedFile::at(path);
      wait_until_settled(file.stamp);
      list.append(bytes_of(file)).append(path);
    });
  }
  FileLister(const FileLister&) = delete;
  FileLister& operator=(const FileLister&) = delete;
  ~FileLister() { FileReader::set_observer(nullptr); }
};

std::string describe_scanned(const LengthScan& scan, std::uint64_t id) {
  const std::string_view name = scan.source != nullptr ? scan.source->name(id) : std::string_view();
  return proto::describe_sample(static_cast<std::int64_t>(id), name);
}

[[noreturn]] void refuse_to_measure(const LengthScan& scan, std::uint64_t id, std::string_view why) {
  throw proto::BadSpec(proto::concat("batch_by cannot measure ", describe_scanned(scan, id), ": ", why));
}

void report_measured(Reporter& reporter, std::uint64_t done, std::uint64_t count) {
  reporter.progress(proto::concat("measuring lengths for batch_by: ", done, " of ", count, " samples"));
}

/// Measures the samples from `begin` to `end` in this process, and calls `before_each` with each index.
ScannedLengths measure_range(const LengthScan& scan, std::uint64_t begin, std::uint64_t end,
                             const IdAt& id_at, const std::function<void(std::uint64_t)>& before_each,
                             Reporter& reporter) {
  ScannedLengths result;
  const FileLister lister(result.files);
  const auto measure_all = [&] {
    result = {};
    for (std::uint64_t index = begin; index < end; ++index) {
      before_each(index);
      const std::uint64_t id = id_at(index);
      try {
        scan.check(id, result.lengths.emplace_back() = scan.meter.measure(id));
      } catch (const common::BadSample& error) {
        if (!scan.reporter.skips_bad_samples()) refuse_to_measure(scan, id, error.what());
        result.lengths.resize(index + 1 - begin);
        result.bad_ids.push_back(id);
      }
    }
  };
  scan.meter.start();
  if (scan.source == nullptr) {
    measure_all();
    return result;
  }
  scan.source->begin_scan(reporter);
  read_confirmed(*scan.source, measure_all);
  scan.source->end_scan();
  return result;
}

/// A child process that measures a range of samples. It writes its result, or an error, to a memory file.
class MeasuringProcess {
 public:
  MeasuringProcess(const LengthScan& scan, std::uint64_t begin, std::uint64_t end, const IdAt& id_at)
      : begin_(begin),
        end_(end),
        output_(
            common::Fd::checked(::memfd_create("stoker-lengths", MFD_CLOEXEC), "cannot measure lengths")) {
    void* shared =
        ::mmap(nullptr, sizeof(Counter), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) common::throw_errno("cannot measure lengths");
    current_.reset(new (shared) Counter(begin));
    const pid_t parent = ::getpid();
    pid_ = scan.around_fork([] {
      const pid_t pid = fork_surviving_job_signals();
      if (pid < 0) common::throw_errno("cannot start a process to measure lengths");
      return pid;
    });
    if (pid_ == 0) ::_exit(run_child(scan, id_at, parent));
  }
  MeasuringProcess(const MeasuringProcess&) = delete;
  MeasuringProcess& operator=(const MeasuringProcess&) = delete;
  ~MeasuringProcess() {
    ::kill(pid_, SIGKILL);
    std::ignore = wait_for_exit(0);
    remove_openmp_mark(pid_);
    common::wait_for_child(pid_);
  }

  [[nodiscard]] std::uint64_t done() const { return *current_ - begin_; }

  /// Returns whether the process has measured all its samples. Throws BadSpec if it has failed.
  [[nodiscard]] bool finished(const LengthScan& scan, const IdAt& id_at) const {
    const siginfo_t exit = wait_for_exit(WNOHANG);
    if (exit.si_pid == 0) return false;
    const bool exited = exit.si_code == CLD_EXITED;
    if (exited && *current_ == end_) return true;
    if (exited && !output().bytes().empty()) throw proto::BadSpec(std::string(output().bytes()));
    refuse(scan, id_at,
           proto::concat("the process that read it ", exited ? "exited with code " : "was killed by signal ",
                         exit.si_status));
  }

  /// Throws BadSpec about the sample that the process is at.
  [[noreturn]] void refuse(const LengthScan& scan, const IdAt& id_at, std::string_view why) const {
    refuse_to_measure(scan, id_at(std::min(current_->load(), end_ - 1)), why);
  }

  /// Appends the result of a process that has finished.
  void add_to(ScannedLengths& all) const {
    const MappedFile file = output();
    PayloadReader reader(file.bytes());
    const StoredLengths own = StoredLengths::read(reader);
    all.lengths.insert(all.lengths.end(), own.lengths.begin(), own.lengths.end());
    all.bad_ids.insert(all.bad_ids.end(), own.bad_ids.begin(), own.bad_ids.end());
    all.files += own.files;
  }

 private:
  using Counter = std::atomic<std::uint64_t>;
  struct Unmap {
    void operator()(Counter* counter) const { ::munmap(counter, sizeof(Counter)); }
  };

  int run_child(const LengthScan& scan, const IdAt& id_at, pid_t parent) {
    ::prctl(PR_SET_NAME, "stoker-lengths");
    common::die_with_parent(parent);
    try {
      SilentReporter reporter;
      const ScannedLengths result = measure_range(
          scan, begin_, end_, id_at, [this](std::uint64_t index) { *current_ = index; }, reporter);
      const Append append = [this](std::string_view bytes) {
        if (!common::write_all(output_.get(), bytes)) common::throw_errno("cannot keep the lengths");
      };
      PayloadWriter writer(append);
      result.write(writer);
      writer.flush();
      *current_ = end_;
      return 0;
    } catch (const std::exception& error) {
      if (::ftruncate(output_.get(), 0) == 0 && ::lseek(output_.get(), 0, SEEK_SET) == 0)
        common::write_all(output_.get(), error.what());
      return 1;
    }
  }

  /// It leaves the process unreaped, so that the pid stays its own.
  [[nodiscard]] siginfo_t wait_for_exit(int flags) const {
    siginfo_t info{};
    while (::waitid(P_PID, pid_, &info, WEXITED | WNOWAIT | flags) != 0 && errno == EINTR) continue;
    return info;
  }

  [[nodiscard]] MappedFile output() const { return MappedFile::of(output_.get()).value_or(MappedFile()); }

  std::uint64_t begin_;
  std::uint64_t end_;
  common::Fd output_;
  /// The child stores the index that it is measuring here, and `end_` once its result is complete.
  std::unique_ptr<Counter, Unmap> current_;
  pid_t pid_ = 0;
};

}  // namespace

void ScannedLengths::write(PayloadWriter& writer) const {
  writer.put<std::uint64_t>(lengths.size());
  writer.put_all<double>(lengths);
  writer.put<std::uint64_t>(bad_ids.size());
  writer.put_all<std::uint64_t>(bad_ids);
  writer.put_text(files);
}

StoredLengths StoredLengths::read(PayloadReader& reader) {
  StoredLengths stored;
  stored.lengths = reader.get_all<double>(reader.get<std::uint64_t>());
  stored.bad_ids = reader.get_all<std::uint64_t>(reader.get<std::uint64_t>());
  stored.files = reader.get_text();
  return stored;
}

void LengthScan::check(std::uint64_t id, double length) const {
  if (length >= 0 && limits.allows(1, length)) return;
  const std::string found = proto::concat("batch_by: the length of \"", limits.field, "\" in ",
                                          describe_scanned(*this, id), " is ", number_text(length));
  if (length < 0 || !std::isfinite(length))
    throw proto::BadSpec(found + ", but must be a finite number from 0 up");
  throw proto::BadSpec(proto::concat(found, ", and max_total is only ", number_text(limits.max_total),
                                     ": raise that, or leave long samples out with sources.filter"));
}

ScannedLengths LengthScan::run(std::uint64_t count, const IdAt& id_at) const {
  if (processes == 0) {
    return measure_range(
        *this, 0, count, id_at, [&](std::uint64_t index) { report_measured(reporter, index, count); },
        reporter);
  }
  // Each process gets neighbours, which most sources read fastest.
  const std::uint64_t parts = std::min<std::uint64_t>(processes, count);
  std::deque<MeasuringProcess> children;
  for (std::uint64_t part = 0; part < parts; ++part)
    children.emplace_back(*this, count * part / parts, count * (part + 1) / parts, id_at);

  // The children are awaited in turn, so that an error is always about the first sample that has one.
  ScannedLengths all;
  std::uint64_t reported = 0;
  // The supervisor would end the opening a little later, but could not name the sample.
  const common::Seconds stall_limit = std::max(reporter.timeout(), common::Seconds(10)) * 0.9;
  common::ObservedTime time(std::chrono::milliseconds(100));
  common::Seconds stalled_for{};
  for (const MeasuringProcess& child : children) {
    while (!child.finished(*this, id_at)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      std::uint64_t done = 0;
      for (const MeasuringProcess& each : children) done += each.done();
      stalled_for += time.advance();
      if (std::exchange(reported, done) != done) {
        stalled_for = {};
        report_measured(reporter, done, count);
      } else if (stalled_for > stall_limit) {
        child.refuse(*this, id_at,
                     proto::concat("it has taken ", std::lround(stalled_for.count()),
                                   " s. Raise timeout if it may take that long"));
      }
    }
    child.add_to(all);
  }
  return all;
}

bool files_are_unchanged(std::string_view files, Reporter& reporter) {
  PayloadReader reader(files);
  for (std::uint64_t checked = 1; !reader.done(); ++checked) {
    const auto then = reader.get<ListedFile>();
    if (ListedFile::at(std::string(reader.take(then.path_bytes))) != then) return false;
    if (checked % 64 == 0)
      reporter.progress(proto::concat("checking the lengths for batch_by: ", checked, " files"));
  }
  return true;
}

}  // namespace stoker::daemon

// stoker._worker, which _worker.pyi describes. A worker holds the GIL only while it runs Python, so a
// dataset's own threads go on while it waits for tickets.

#include <fcntl.h>
#include <malloc.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "common/python/convert.hpp"
#include "common/ring/activity.hpp"
#include "daemon/pipeline/replacements.hpp"
#include "daemon/pipeline/slot_writer.hpp"
#include "daemon/worker/inheritance.hpp"
#include "daemon/worker/openmp_marks.hpp"
#include "daemon/worker/python/native_parts.hpp"
#include "daemon/worker/python/seeder.hpp"
#include "daemon/worker/template.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

/// One object for the worker's life, so that a job which keeps it holds nothing that has gone.
struct PyTicket {
  void mark(std::uint32_t row, const nb::bytes& name) const {
    worker->begin_sample(replacements.at(row) == proto::kNoReplacement ? ids[row] : replacements[row],
                         {name.c_str(), name.size()});
  }
  [[nodiscard]] std::uint64_t key(std::uint32_t row) const { return claim.key(row, ids.at(row)); }

  std::optional<std::int64_t> replacement(std::uint32_t row, std::uint32_t attempt, std::uint64_t count,
                                          const std::string& what) {
    if (attempt > kReplacementAttempts || count == 0) return std::nullopt;
    if (attempt == 1 && row < claim.ticket.real_rows) skipped += proto::concat("skipped ", what, "\n");
    return replacements.at(row) = choose_replacement(key(row), attempt, ids[row], count);
  }

  /// For an item that came `back` places before the ticket's first.
  void replay(std::uint64_t back) const {
    reading.enter();
    worker->begin_sample(ids.at(0) - static_cast<std::int64_t>(back), {});
    seeder->seed(common::derive(claim.ticket.key, claim.ticket.position - back));
  }

  nb::tuple add(std::int64_t size) {
    const std::uint64_t offset = writer.add(0, proto::DType::uint8, {size});
    return nb::make_tuple(parts++, common::borrow_array(proto::DType::uint8, {size}, writer.at(offset)));
  }

  common::Claim claim;
  common::RingWorker* worker = nullptr;
  const Seeder* seeder = nullptr;
  std::vector<std::int64_t> ids;
  std::vector<std::int64_t> replacements;
  std::string skipped;
  std::string payload;
  SlotWriter writer;
  std::uint32_t parts = 0;
  common::Activity reading{proto::Stage::read};
  common::Activity collating{proto::Stage::ops, "collate"};
};

/// Passes the filling on to a _template.Runner.
class PythonFiller final : public Filler {
 public:
  PythonFiller(nb::handle open, const proto::Spec& spec, Reporter& reporter) {
    const nb::gil_scoped_acquire gil;
    runner_ = open(Opening{reporter, spec.cache}, proto::concat("/proc/self/fd/", kJobFd)).release();
    if (nb::isinstance<nb::str>(runner_)) throw proto::BadSpec(nb::cast<std::string>(runner_));
    const nb::object opened = runner_.attr("opened");
    info_.count = nb::cast<std::uint64_t>(opened.attr("count"));
    info_.fingerprint = nb::cast<std::uint64_t>(opened.attr("fingerprint"));
    for (const nb::handle name : opened.attr("classes")) info_.classes.push_back(common::to_bytes(name));
    info_.fields = {{"batch", {proto::FieldKind::object, proto::DType::uint8, {proto::kVaries}}}};
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  [[nodiscard]] bool slow() const override { return true; }

  int around_fork(const std::function<int()>& fork) override {
    const nb::gil_scoped_acquire gil;
    PyOS_BeforeFork();
    const int pid = fork();
    pid == 0 ? PyOS_AfterFork_Child() : PyOS_AfterFork_Parent();
    return pid;
  }

  void start(common::WorkerId worker, std::uint32_t workers) override {
    const nb::gil_scoped_acquire gil;
    ::close(kJobFd);
    // A batch's samples are freed together, and the next batch's would have to fault that memory in again.
    ::mallopt(M_TRIM_THRESHOLD, 512 << 20);
    runner_.attr("start")(worker, workers);
  }

  std::string fill(const common::Claim& claim, common::RingWorker& worker,
                   common::Extents& extents) override {
    const common::Mapping& slot = extents.of(claim.slot);
    read_ids(claim, slot, ticket_.ids);
    ticket_.payload.assign(
        reinterpret_cast<const char*>(slot.data.get()) + proto::payload_offset(claim.ticket),
        claim.ticket.payload_bytes);
    ticket_.claim = claim;
    ticket_.worker = &worker;
    ticket_.parts = 0;
    ticket_.writer.begin(claim, extents);
    ticket_.replacements.assign(claim.ticket.rows, proto::kNoReplacement);
    ticket_.skipped.clear();
    run();
    ticket_.writer.finish();
    std::copy(ticket_.replacements.begin(), ticket_.replacements.end(), replacements_of(claim, extents));
    return ticket_.skipped;
  }

 private:
  void run() {
    const nb::gil_scoped_acquire gil;
    const nb::object failure = runner_.attr("fill")(nb::cast(&ticket_, nb::rv_policy::reference));
    if (failure.is_none()) return;
    throw TracedFailure(
        nb::cast<std::string>(failure[0]),
        nb::cast<bool>(failure[2]) ? proto::Reason::out_of_memory : proto::Reason::sample_error,
        nb::cast<std::string>(failure[1]));
  }

  nb::handle runner_;  ///< Never released: the process ends first.
  SourceInfo info_;
  PyTicket ticket_;
};

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  const auto raise = [](nb::handle type, const std::exception& error) {
    PyErr_SetString(type.ptr(), proto::printable(error.what()).c_str());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const common::OutOfMemory& error) {
    raise(PyExc_MemoryError, error);
  } catch (const common::BadSample& error) {
    raise(nb::module_::import_("stoker._shared.errors").attr("Error"), error);
  } catch (const proto::BadSpec& error) {
    raise(nb::module_::import_("stoker._shared.errors").attr("SpecError"), error);
  }
}

void bind_ticket(nb::module_& module) {
  nb::class_<Seeder>(module, "Seeder")
      .def(nb::init<std::uintptr_t, std::uintptr_t, nb::object, const nb::list&>())
      .def("seed", &Seeder::seed);

  nb::class_<PyTicket>(module, "Ticket")
      .def_prop_ro("epoch", [](const PyTicket& self) { return self.claim.ticket.epoch; })
      .def_prop_ro("step", [](const PyTicket& self) { return self.claim.ticket.step; })
      .def_prop_ro("real_rows", [](const PyTicket& self) { return self.claim.ticket.real_rows; })
      .def_prop_ro("payload",
                   [](const PyTicket& self) { return nb::bytes(self.payload.data(), self.payload.size()); })
      .def_ro("ids", &PyTicket::ids)
      .def("seed_with", [](PyTicket& self, const Seeder* seeder) { self.seeder = seeder; })
      .def("key", &PyTicket::key)
      .def("mark", &PyTicket::mark, "row"_a, "name"_a = nb::bytes(""))
      .def("unmark",
           [](const PyTicket& self) {
             self.worker->end_sample();
             self.collating.enter();
           })
      .def(
          "begin",
          [](const PyTicket& self, std::uint32_t row, const nb::bytes& name) {
            self.reading.enter();
            self.mark(row, name);
            self.seeder->seed(self.key(row));
          },
          "row"_a, "name"_a = nb::bytes(""))
      .def("replay", &PyTicket::replay)
      .def("replacement", &PyTicket::replacement)
      .def("add", &PyTicket::add);
}

int serve(nb::handle open) {
  for (const int fd : {kJobFd, kModulesFd, kStackFd}) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  remove_openmp_marks_at_forks();
  const nb::gil_scoped_release released;
  return run_template([open](const proto::Spec& spec, Reporter& reporter) {
    return std::make_unique<PythonFiller>(open, spec, reporter);
  });
}

}  // namespace
}  // namespace stoker::daemon

NB_MODULE(_worker, module) {
  nanobind::register_exception_translator(stoker::daemon::translate);
  stoker::daemon::bind_native_parts(module);
  stoker::daemon::bind_ticket(module);
  module.attr("MODULES_FILE") = stoker::daemon::kModulesFd;
  module.attr("STACK_FILE") = stoker::daemon::kStackFd;
  module.attr("STACK_SIGNAL") = stoker::daemon::stack_signal();
  module.def("serve", stoker::daemon::serve);
}

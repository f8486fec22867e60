// The extension module stoker._worker, which _worker.pyi describes. A worker holds the GIL only while it runs
// Python, so a dataset's own threads go on while the worker waits for tickets.

#include <fcntl.h>
#include <malloc.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include "common/python/convert.hpp"
#include "common/python/forking.hpp"
#include "daemon/pipeline/batch_ops.hpp"
#include "daemon/pipeline/path_fields.hpp"
#include "daemon/sources/streams/stream_source.hpp"
#include "daemon/worker/child_workers.hpp"
#include "daemon/worker/inheritance.hpp"
#include "daemon/worker/openmp_marks.hpp"
#include "daemon/worker/python/batch_ops_binding.hpp"
#include "daemon/worker/python/pixels_binding.hpp"
#include "daemon/worker/python/python_meter.hpp"
#include "daemon/worker/python/python_ticket.hpp"
#include "daemon/worker/python/sample_ops.hpp"
#include "daemon/worker/python/sampler_binding.hpp"
#include "daemon/worker/snapshot.hpp"
#include "daemon/worker/template.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

using namespace nb::literals;

/// What a job is given while it opens its dataset in the template, and what it leaves for the ring's sizing.
struct Opening {
  Reporter* reporter = nullptr;
  std::optional<std::uint64_t> cache;  ///< The spec's option of that name.
  int stack_file = -1;
  bool reads_ahead = false;
  bool remote = false;
  bool divides_tickets = false;
};

/// Passes each claim on to a Runner of stoker/_workers/template.py.
class PythonFiller final : public Filler {
 public:
  PythonFiller(nb::handle open, const proto::Spec& spec, Reporter& reporter, int stack_file)
      : opening_{&reporter, spec.cache, stack_file} {
    const nb::gil_scoped_acquire gil;
    const nb::object opening = nb::cast(&opening_, nb::rv_policy::reference);
    runner_ = open(opening).release();
    if (nb::isinstance<nb::str>(runner_)) throw proto::BadSpec(nb::cast<std::string>(runner_));
    const nb::object opened = runner_.attr("opened");
    info_.count = nb::cast<std::uint64_t>(opened.attr("count"));
    info_.fingerprint = nb::cast<std::uint64_t>(opened.attr("fingerprint"));
    for (const nb::handle name : opened.attr("classes")) info_.classes.push_back(common::to_bytes(name));
    info_.fields = {{"batch", {proto::FieldKind::object, proto::DType::uint8, {proto::kVaries}}}};
    info_.reads_ahead = opening_.reads_ahead;
    info_.remote = opening_.remote;
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  [[nodiscard]] bool slow() const override { return true; }
  [[nodiscard]] bool divides_tickets() const override { return opening_.divides_tickets; }

  std::unique_ptr<LengthMeter> length_meter(const proto::Spec& spec) override {
    const nb::gil_scoped_acquire gil;
    const std::string& field = spec.batch_by.value().field;
    return make_python_meter(runner_.attr("lengths")(common::to_str(field)), field);
  }

  int around_fork(const std::function<int()>& fork) override { return common::fork_interpreter(fork); }

  void start(common::WorkerId worker, std::uint32_t workers) override {
    const nb::gil_scoped_acquire gil;
    // A batch's samples are freed together. If malloc returned that memory, the next batch would have to
    // fault it in again.
    ::mallopt(M_TRIM_THRESHOLD, 512 << 20);
    runner_.attr("start")(worker, workers);
  }

  void finish() override {
    const nb::gil_scoped_acquire gil;
    runner_.attr("finish")();
  }

  std::string fill(const common::Claim& claim, common::RingWorker& worker,
                   common::Extents& extents) override {
    ticket_.begin_claim(claim, worker, extents);
    run();
    return ticket_.finish_claim();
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

  Opening opening_;
  nb::handle runner_;  ///< The process ends before the runner would be released.
  SourceInfo info_;
  PythonTicket ticket_;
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

void bind_pipeline(nb::module_& module) {
  nb::class_<Opening>(module, "Opening")
      .def_ro("stack_file", &Opening::stack_file)
      .def_rw("divides_tickets", &Opening::divides_tickets)
      .def("open_source", [](Opening& self, nb::handle options, const nb::dict& ops) {
        PythonSource opened(open_source(
            with_path_fields(common::to_document(options), SampleOps::read_chains(ops)), *self.reporter));
        self.reads_ahead = opened.source().info().reads_ahead;
        self.remote = opened.source().info().remote;
        return opened;
      });

  nb::class_<PythonSource>(module, "Source")
      .def(
          "__init__",
          [](PythonSource* self, nb::object read, std::uint64_t count, nb::handle origin) {
            new (self) PythonSource(std::move(read), count, common::to_bytes(origin));
          },
          "read"_a, "count"_a, "origin"_a = "")
      .def_prop_ro("count", [](const PythonSource& self) { return self.source().info().count; })
      .def_prop_ro("readable_count",
                   [](const PythonSource& self) {
                     const auto* stream = dynamic_cast<const StreamSource*>(&self.source());
                     return stream != nullptr ? stream->examples().size() : self.source().info().count;
                   })
      .def_prop_ro("origin",
                   [](const PythonSource& self) { return common::to_str(self.source().info().origin); })
      .def_prop_ro("fingerprint", [](const PythonSource& self) { return self.source().info().fingerprint; })
      .def_prop_ro("classes",
                   [](const PythonSource& self) {
                     nb::list names;
                     for (const std::string& name : self.source().info().classes)
                       names.append(common::to_str(name));
                     return names;
                   })
      .def("read", &PythonSource::read);

  const nb::class_<DeferredValue> deferred(module, "DeferredValue");

  bind_batch_ops(module);
  nb::class_<SampleOps>(module, "SampleOps")
      .def("__init__",
           [](SampleOps* self, const Opening& opening, const nb::dict& ops, const BatchOps& batch_ops,
              const PythonSource& source, bool may_defer) {
             new (self)
                 SampleOps(ops, batch_ops.signature(), source, may_defer, opening.cache, *opening.reporter);
           })
      .def("apply", &SampleOps::apply, "sample"_a.none(), "key"_a)
      .def("chains_behind",
           [](const SampleOps& self, nb::handle field) {
             return chains_behind(self.chains(), common::to_bytes(field));
           })
      .def("check_sequences", &SampleOps::check_sequences)
      .def("pad", &SampleOps::pad)
      .def("ragged_fields", &SampleOps::ragged_fields)
      .def("time_major_fields", &SampleOps::time_major_fields)
      .def("fingerprint", &SampleOps::fingerprint)
      .def("may_stack_all", &SampleOps::may_stack_all);
}

void bind_ticket(nb::module_& module) {
  nb::class_<Seeder>(module, "Seeder")
      .def(nb::init<std::uintptr_t, std::uintptr_t, nb::object, const nb::list&>())
      .def("seed", &Seeder::seed);

  using Ticket = PythonTicket;
  nb::class_<Ticket>(module, "Ticket")
      .def_prop_ro("epoch", [](const Ticket& self) { return self.claim().ticket.epoch; })
      .def_prop_ro("step", [](const Ticket& self) { return self.claim().ticket.step; })
      .def_prop_ro("real_rows", [](const Ticket& self) { return self.claim().ticket.real_rows; })
      .def_prop_ro("is_partial", [](const Ticket& self) { return self.claim().is_partial(); })
      .def_prop_ro("lays_out", [](const Ticket& self) { return self.claim().lays_out; })
      .def_prop_ro("payload", &Ticket::payload)
      .def_prop_ro("ids", &Ticket::ids)
      .def("seed_with", &Ticket::seed_with)
      .def("key", &Ticket::key)
      .def(
          "mark",
          [](const Ticket& self, std::uint32_t row, const nb::bytes& name) {
            self.mark(row, {name.c_str(), name.size()});
          },
          "row"_a, "name"_a = nb::bytes(""))
      .def("mark_sample", [](const Ticket& self, std::int64_t id) { self.mark_sample(id); })
      .def("count_more_samples", &Ticket::count_more_samples)
      .def("unmark", &Ticket::unmark)
      .def("describe",
           [](const Ticket& self, std::uint32_t row) { return proto::printable(self.describe(row)); })
      .def(
          "begin",
          [](const Ticket& self, std::uint32_t row, const nb::bytes& name) {
            self.begin(row, {name.c_str(), name.size()});
          },
          "row"_a, "name"_a = nb::bytes(""))
      .def("seed", &Ticket::seed)
      .def("replay", &Ticket::replay)
      .def("load", &Ticket::load, "source"_a, "samples"_a, "skip"_a, "ops"_a = nb::none(),
           "seeded_by_user"_a = nb::none())
      .def("take_over", &Ticket::take_over)
      .def("part", [](Ticket& self, std::size_t index) { return self.writer().part(index); })
      .def("add", [](Ticket& self, std::int64_t bytes) { return self.writer().add(bytes); })
      .def("stack",
           [](Ticket& self, nb::handle arrays, nb::handle dtype, const nb::tuple& shape, bool time_major,
              const std::string& label) {
             return self.writer().stack(arrays, dtype, shape, time_major, label);
           })
      .def("render", &Ticket::render)
      .def("end_arrays", [](Ticket& self) { return self.writer().end_arrays(); });
}

int run_python_template(nb::handle open, const TemplateSetup& setup) {
  const auto make_filler = [&](const proto::Spec& spec, Reporter& reporter) {
    return std::make_unique<PythonFiller>(open, spec, reporter, setup.stack_file);
  };
  return run_template(make_filler, setup);
}

int serve(nb::handle open) {
  for (const int fd : {kJobFd, kModulesFd, kStackFd}) ::fcntl(fd, F_SETFD, FD_CLOEXEC);
  remove_openmp_marks_at_forks();
  const nb::gil_scoped_release released;
  return run_python_template(open, {});
}

int serve_snapshot(nb::handle open, int socket, int trainer) {
  const nb::gil_scoped_release released;
  return run_snapshot(common::Fd(socket), trainer, common::fork_interpreter,
                      [open](const TemplateSetup& setup) { return run_python_template(open, setup); });
}

}  // namespace
}  // namespace stoker::daemon

NB_MODULE(_worker, module) {
  nanobind::register_exception_translator(stoker::daemon::translate);
  stoker::daemon::bind_pipeline(module);
  stoker::daemon::bind_ticket(module);
  stoker::daemon::bind_pixels(module);
  stoker::daemon::bind_sampler(module);
  module.attr("FORK_REFUSED_CODE") = stoker::daemon::kForkRefusedCode;
  module.attr("JOB_FILE") = stoker::daemon::kJobFd;
  module.attr("MODULES_FILE") = stoker::daemon::kModulesFd;
  module.attr("STACK_FILE") = stoker::daemon::kStackFd;
  module.attr("STACK_SIGNAL") = stoker::daemon::stack_signal();
  module.def("serve", stoker::daemon::serve);
  module.def("serve_snapshot", stoker::daemon::serve_snapshot);
}

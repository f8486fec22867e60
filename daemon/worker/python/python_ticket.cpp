#include "daemon/worker/python/python_ticket.hpp"

#include <exception>

#include "common/python/convert.hpp"
#include "daemon/pipeline/row_loader.hpp"
#include "daemon/worker/python/sample_ops.hpp"
#include "proto/cause.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

/// A Python exception that counts as a bad sample. It keeps the original, in case the sample is not skipped.
struct SampleException : common::BadSample {
  SampleException(const std::string& summary, std::exception_ptr thrown)
      : BadSample(summary), original(std::move(thrown)) {}

  std::exception_ptr original;
};

/// Calls `load`, and turns what the user's code raises into a SampleException. A lack of memory and a fault
/// of the spec are left alone, since another sample would not cure them.
template <class Load>
void blame_sample(const Load& load) {
  try {
    load();
  } catch (const nb::python_error& error) {
    const nb::module_ errors = nb::module_::import_("stoker._shared.errors");
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError) ||
        error.matches(errors.attr("SpecError"))) {
      throw;
    }
    nb::module_::import_("stoker._workers.fork_refusal").attr("exit_if_fork_refused")(error.value());
    throw SampleException(to_utf8_string(errors.attr("summary")(error.value())), std::current_exception());
  }
}

}  // namespace

void PythonTicket::begin_claim(const common::Claim& claim, common::RingWorker& worker,
                               common::Extents& extents) {
  claim_ = claim;
  worker_ = &worker;
  extents_ = &extents;
  given_up_ = false;
  start_rows();
  const std::byte* slot = extents.of(claim.slot).data.get();
  payload_.assign(reinterpret_cast<const char*>(slot) + proto::payload_offset(claim.ticket),
                  claim.ticket.payload_bytes);
}

void PythonTicket::start_rows() {
  read_ids(claim_, *extents_, requested_ids_);
  ids_ = requested_ids_;
  std::fill_n(replacements_of(claim_, *extents_) + claim_.begin, ids_.size(), proto::kNoReplacement);
  skipped_.clear();
  writer_.begin(claim_, *extents_);
}

std::string PythonTicket::finish_claim() {
  if (given_up_) return {};
  writer_.finish();
  if (claim_.lays_out && claim_.is_partial()) worker_->divide(claim_);
  return skipped_;
}

bool PythonTicket::take_over() {
  const nb::gil_scoped_release released;
  given_up_ = !worker_->take_over(claim_);
  if (!given_up_) start_rows();
  return !given_up_;
}

std::uint64_t PythonTicket::key(std::uint32_t row) const {
  return claim_.key(claim_.begin + row, requested_ids_.at(row));
}

void PythonTicket::mark_sample(std::int64_t id, std::string_view name) const {
  worker_->begin_sample(id, name.empty() && source_ != nullptr ? source_->name(id) : name);
}

void PythonTicket::unmark() const {
  worker_->end_sample();
  collating_.enter();
}

std::string PythonTicket::describe(std::uint32_t row) const {
  const std::int64_t id = ids_.at(row);
  return proto::describe_sample(id, source_ != nullptr ? source_->name(id) : std::string_view());
}

void PythonTicket::begin(std::uint32_t row, std::string_view name) const {
  reading_.enter();
  mark(row, name);
  seed(row);
}

void PythonTicket::seed(std::uint32_t row) const { seeder_->seed(key(row)); }

void PythonTicket::replay(std::uint64_t back) const {
  reading_.enter();
  mark_sample(ids_.at(0) - static_cast<std::int64_t>(back));
  seeder_->seed(common::derive(claim_.ticket.key, claim_.ticket.position - back));
}

void PythonTicket::load(PythonSource& source, nb::list& samples, bool skip, SampleOps* ops,
                        nb::handle seeded_by_user) {
  // Only a native source has names, and it lasts as long as the worker.
  source_ = source.known_fields().empty() ? nullptr : &source.source();
  nb::object sample;
  const auto make_sample = [&](std::int64_t id, std::uint64_t draws) {
    seeder_->seed(draws);
    sample = source.read(id);
    if (ops != nullptr) sample = ops->apply(sample, draws);
    return !seeded_by_user.is_none() && nb::cast<bool>(seeded_by_user());
  };
  const auto load_row = [&](std::uint32_t ticket_row, std::int64_t id) {
    const std::uint32_t row = ticket_row - claim_.begin;
    ids_[row] = id;
    blame_sample([&] {
      // The user's code may create a generator at its first use, and give it a fixed seed. The first sample
      // of every worker would then get the same draws. So that sample is made again, unless the code turns
      // out to seed for every sample.
      if (make_sample(id, key(row)) && !user_seeds_each_sample_)
        user_seeds_each_sample_ = make_sample(id, key(row));
    });
  };
  const auto keep_row = [&](std::uint32_t /*ticket_row*/) { samples.append(sample); };
  try {
    RowLoader loader(source.source(), skip);
    loader.load_rows(claim_, requested_ids_, *worker_, *extents_, load_row, keep_row, skipped_);
  } catch (const SampleException& error) {
    std::rethrow_exception(error.original);
  }
}

nb::tuple PythonTicket::render(const nb::sequence& values, const std::string& label) {
  common::TensorView first;
  PythonBatchWriter::Stacked stacked;
  std::uint32_t row = 0;
  for (const nb::handle each : values) {
    const auto& deferred = nb::cast<const DeferredValue&>(each);
    mark(row);
    const common::TensorView& result = deferred.steps->prepare(deferred.value, deferred.key);
    if (row == 0) {
      first = result;
      stacked = writer_.add_stacked(proto::concat(label, name(first.dtype), to_string(first.shape)),
                                    nb::len(values), first.shape.bytes(first.dtype), 1);
    }
    require_same_type(deferred.steps->field(), result, first, [&] { return describe(0); });
    writer_.write_row(stacked, row++, [&](std::byte* out) { deferred.steps->write(out); });
  }
  return nb::make_tuple(stacked.part, common::to_str(name(first.dtype)),
                        common::to_tuple(first.shape.stacked(stacked.field.rows)));
}

}  // namespace stoker::daemon

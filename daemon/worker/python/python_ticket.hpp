#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <vector>

#include "common/ring/activity.hpp"
#include "common/ring/worker.hpp"
#include "daemon/worker/python/python_batch_writer.hpp"
#include "daemon/worker/python/python_source.hpp"
#include "daemon/worker/python/seeder.hpp"

namespace stoker::daemon {

class SampleOps;

/// A Python job's view of the claim that its worker is filling. A worker has one for its whole life, so a
/// job's reference to it never dangles. Rows are counted from the claim's first. _worker.pyi describes the
/// methods that Python calls.
class PythonTicket {
 public:
  void begin_claim(const common::Claim& claim, common::RingWorker& worker, common::Extents& extents);
  /// Completes the slot, and returns a line for each bad sample that was skipped.
  std::string finish_claim();

  [[nodiscard]] const common::Claim& claim() const { return claim_; }
  [[nodiscard]] const std::vector<std::int64_t>& ids() const { return ids_; }
  [[nodiscard]] nb::bytes payload() const { return nb::bytes(payload_.data(), payload_.size()); }
  [[nodiscard]] std::uint64_t key(std::uint32_t row) const;
  PythonBatchWriter& writer() { return writer_; }

  void seed_with(const Seeder* seeder) { seeder_ = seeder; }
  void mark(std::uint32_t row, std::string_view name = {}) const { mark_sample(ids_.at(row), name); }
  void mark_sample(std::int64_t id, std::string_view name = {}) const;
  void unmark() const;
  void count_more_samples(std::uint64_t count) const { worker_->count_more_samples(count); }
  [[nodiscard]] std::string describe(std::uint32_t row) const;
  void begin(std::uint32_t row, std::string_view name) const;
  void seed(std::uint32_t row) const;
  void replay(std::uint64_t back) const;

  void load(PythonSource& source, nb::list& samples, bool skip, SampleOps* ops, nb::handle seeded_by_user);
  nb::tuple render(const nb::sequence& values, const std::string& label);
  bool take_over();

 private:
  void start_rows();

  common::Claim claim_;
  common::RingWorker* worker_ = nullptr;
  common::Extents* extents_ = nullptr;
  const Seeder* seeder_ = nullptr;
  Source* source_ = nullptr;  ///< The source of the last call to `load`, which names the samples.
  std::vector<std::int64_t> requested_ids_;
  std::vector<std::int64_t> ids_;  ///< The requested ids, but with replacements for bad samples.
  std::string payload_;
  std::string skipped_;
  bool given_up_ = false;  ///< Whether another worker fills the claimed rows after all.
  bool user_seeds_each_sample_ = false;
  PythonBatchWriter writer_;
  common::Activity reading_{proto::Stage::read};
  common::Activity collating_{proto::Stage::ops, "collate"};
};

}  // namespace stoker::daemon

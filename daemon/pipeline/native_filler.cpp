#include "daemon/pipeline/native_filler.hpp"

#include <algorithm>

#include "daemon/pipeline/batch_ops.hpp"
#include "daemon/pipeline/batch_writer.hpp"
#include "daemon/pipeline/columns.hpp"
#include "daemon/pipeline/path_fields.hpp"
#include "daemon/pipeline/registry.hpp"
#include "daemon/pipeline/row_loader.hpp"
#include "daemon/sources/files/file_watch.hpp"
#include "proto/errors.hpp"

namespace stoker::daemon {
namespace {

/// Fills the batches of a queue whose source and ops are all native.
class NativeFiller final : public Filler {
 public:
  NativeFiller(const proto::Spec& spec, Reporter& reporter)
      : source_(open_source(with_path_fields(spec.source, spec.ops), reporter)),
        info_(source_->info()),
        loader_(*source_, spec.on_error == proto::OnError::skip),
        batch_ops_(spec.batch_ops),
        columns_(spec, batch_ops_.signature(), *source_, reporter),
        writer_(columns_, [this] { return loader_.describe(ids_[0]); }),
        slow_(columns_.wiring().any(&OpTraits::reads_files) ||
              std::ranges::any_of(
                  info_.fields,
                  [](const proto::Field& field) { return field.type.kind == proto::FieldKind::bytes; })),
        has_ops_(!spec.ops.empty()),
        sample_(info_.fields.size()) {
    info_.fields = columns_.fields();
    info_.fingerprint = columns_.wiring().fingerprint(info_.fingerprint);
    for (const proto::Document& op : spec.batch_ops) {
      if (traits_of(op).runs_in_python)
        throw proto::BadSpec("batch_ops: only a Loader in Python can run the op python");
    }
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  [[nodiscard]] bool slow() const override { return slow_; }
  [[nodiscard]] bool needs_whole_batches() const override { return batch_ops_.size() > 0; }

  std::unique_ptr<LengthMeter> length_meter(const proto::Spec& spec) override {
    return make_native_meter(*source_, spec.source, spec.ops, spec.batch_by.value().field);
  }

  std::string fill(const common::Claim& claim, common::RingWorker& worker,
                   common::Extents& extents) override {
    read_ids(claim, extents, ids_);
    const auto load = [&](std::uint32_t row, std::int64_t id) {
      source_->read(id, sample_);
      columns_.prepare(sample_, has_ops_ ? claim.key(row, ids_[row - claim.begin]) : 0);
    };
    const auto write = [&](std::uint32_t row) { writer_.write(row); };
    std::string skipped;
    try {
      read_confirmed(*source_, [&] {
        writer_.begin(claim, extents);
        skipped.clear();  // An earlier attempt may have added lines.
        loader_.load_rows(claim, ids_, worker, extents, load, write, skipped);
        writer_.finish();
      });
    } catch (const FileChanged&) {
      // The current sample is not at fault.
      worker.end_sample();
      throw;
    }
    if (needs_whole_batches()) apply_batch_ops(claim, worker);
    return skipped;
  }

 private:
  void apply_batch_ops(const common::Claim& claim, common::RingWorker& worker) {
    STOKER_CHECK(!claim.is_partial());
    worker.end_sample();
    const BatchFields fields = writer_.stacked_fields(batch_ops_.signature().fields);
    for (std::size_t index = 0; index < batch_ops_.size(); ++index)
      batch_ops_.apply(index, fields, BatchOps::key_of(index, claim.key(0, ids_[0])));
  }

  std::unique_ptr<Source> source_;
  SourceInfo info_;
  RowLoader loader_;
  BatchOps batch_ops_;
  Columns columns_;
  BatchWriter writer_;
  bool slow_;
  bool has_ops_;

  std::vector<std::int64_t> ids_;
  std::vector<common::TensorView> sample_;
};

}  // namespace

std::unique_ptr<Filler> make_native_filler(const proto::Spec& spec, Reporter& reporter) {
  return std::make_unique<NativeFiller>(spec, reporter);
}

}  // namespace stoker::daemon

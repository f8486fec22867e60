#include "daemon/pipeline/native_filler.hpp"

#include <algorithm>

#include "daemon/pipeline/batch_writer.hpp"
#include "daemon/pipeline/columns.hpp"
#include "daemon/pipeline/row_loader.hpp"
#include "daemon/sources/files/file_watch.hpp"

namespace stoker::daemon {
namespace {

/// Fills the batches of a queue whose source and ops are all native.
class NativeFiller final : public Filler {
 public:
  NativeFiller(const proto::Spec& spec, Reporter& reporter)
      : source_(open_source(spec.source, reporter)),
        info_(source_->info()),
        loader_(*source_, spec.on_error == proto::OnError::skip),
        columns_(spec, info_, reporter),
        writer_(columns_, [this] { return loader_.describe(ids_[0]); }),
        slow_(std::ranges::any_of(
            info_.fields,
            [](const proto::Field& field) { return field.type.kind == proto::FieldKind::bytes; })),
        has_ops_(!spec.ops.empty()),
        sample_(info_.fields.size()) {
    info_.fields = columns_.fields();
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  [[nodiscard]] bool slow() const override { return slow_; }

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
    return skipped;
  }

 private:
  std::unique_ptr<Source> source_;
  SourceInfo info_;
  RowLoader loader_;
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

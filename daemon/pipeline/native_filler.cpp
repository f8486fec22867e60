#include "daemon/pipeline/native_filler.hpp"

#include <algorithm>

#include "common/errors.hpp"
#include "common/ring/activity.hpp"
#include "daemon/pipeline/batch_writer.hpp"
#include "daemon/pipeline/columns.hpp"
#include "daemon/pipeline/replacements.hpp"
#include "daemon/sources/files/file_watch.hpp"

namespace stoker::daemon {
namespace {

using common::Claim;
using common::TensorView;
using proto::concat;

/// How many samples the source hears of before they are read.
constexpr std::size_t kLookAhead = 4;
/// Enough to get ahead of all workers soon, and too few to hold up a batch.
constexpr std::size_t kHintsPerSample = 8;
/// A whole batch's, so that one worker can join its neighbours.
constexpr std::size_t kRemoteHints = 4096;

class NativeFiller final : public Filler {
 public:
  NativeFiller(const proto::Spec& spec, Reporter& reporter)
      : source_(open_source(spec.source, reporter)),
        info_(source_->info()),
        columns_(spec, info_, reporter),
        writer_(columns_, [this] { return describe(ids_[0]); }),
        slow_(std::ranges::any_of(
            info_.fields,
            [](const proto::Field& field) { return field.type.kind == proto::FieldKind::bytes; })),
        skip_(spec.on_error == proto::OnError::skip),
        draws_(skip_ || !spec.ops.empty()),
        hints_(info_.remote ? kRemoteHints : kHintsPerSample),
        sample_(info_.fields.size()) {
    info_.fields = columns_.fields();
  }

  [[nodiscard]] const SourceInfo& info() const override { return info_; }
  [[nodiscard]] bool slow() const override { return slow_; }

  std::string fill(const Claim& claim, common::RingWorker& worker, common::Extents& extents) override {
    read_ids(claim, extents.of(claim.slot), ids_);
    std::string skipped;
    try {
      read_confirmed(*source_, [&] { skipped = write_rows(claim, worker, extents); });
    } catch (const FileChanged&) {
      // The sample in hand is not at fault.
      worker.end_sample();
      throw;
    }
    return skipped;
  }

 private:
  std::string write_rows(const Claim& claim, common::RingWorker& worker, common::Extents& extents) {
    writer_.begin(claim, extents);
    std::size_t expected = 0;
    std::string skipped;
    for (std::uint32_t row = claim.begin; row < claim.end; ++row) {
      const std::int64_t id = ids_[row - claim.begin];
      for (; expected < std::min(ids_.size(), row - claim.begin + kLookAhead); ++expected) {
        STOKER_CHECK(static_cast<std::uint64_t>(ids_[expected]) < info_.count);
        source_->expect(ids_[expected]);
      }
      if (info_.reads_ahead) read_ahead(worker);
      const std::uint64_t key = draws_ ? claim.key(row, id) : 0;
      if (skip_) {
        replacements_of(claim, extents)[row] =
            load_or_replace(worker, id, key, row < claim.ticket.real_rows ? &skipped : nullptr);
      } else {
        load(worker, id, key);
      }
      writer_.write(row);
      reading_.enter();
    }
    writer_.finish();
    return skipped;
  }

  void read_ahead(common::RingWorker& worker) {
    const std::span<const std::int64_t> ids = worker.take_hints(hints_);
    for (const std::int64_t id : ids) {
      if (static_cast<std::uint64_t>(id) >= info_.count) break;
      worker.begin_read_ahead(id, source_->name(id));
      source_->read_ahead(id);
    }
    if (!ids.empty()) source_->start_reading_ahead();
  }

  /// All that a bad sample can make fail. It leaves the slot alone.
  void load(common::RingWorker& worker, std::int64_t id, std::uint64_t key) {
    reading_.enter();
    worker.begin_sample(id, source_->name(id));
    source_->read(id, sample_);
    columns_.prepare(sample_, key);
  }

  /// Returns the replacement, or kNoReplacement. The reason for one goes on the `log`.
  std::int64_t load_or_replace(common::RingWorker& worker, std::int64_t id, std::uint64_t key,
                               std::string* log) {
    for (std::uint32_t attempt = 0;; ++attempt) {
      const std::int64_t tried = attempt == 0 ? id : choose_replacement(key, attempt, id, info_.count);
      try {
        load(worker, tried, key);
        return attempt == 0 ? proto::kNoReplacement : tried;
      } catch (const common::BadSample& error) {
        if (attempt == kReplacementAttempts) throw;
        if (attempt == 0 && log != nullptr)
          *log += concat("skipped ", describe(id), ": ", error.what(), "\n");
      }
    }
  }

  std::string describe(std::int64_t id) { return proto::describe_sample(id, source_->name(id)); }

  std::unique_ptr<Source> source_;
  SourceInfo info_;
  Columns columns_;
  BatchWriter writer_;
  bool slow_;
  bool skip_;
  bool draws_;

  std::vector<std::int64_t> ids_;
  std::vector<std::int64_t> hints_;
  std::vector<TensorView> sample_;
  common::Activity reading_{proto::Stage::read};
};

}  // namespace

std::unique_ptr<Filler> make_native_filler(const proto::Spec& spec, Reporter& reporter) {
  return std::make_unique<NativeFiller>(spec, reporter);
}

}  // namespace stoker::daemon

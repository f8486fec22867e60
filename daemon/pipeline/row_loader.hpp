#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "common/errors.hpp"
#include "common/ring/activity.hpp"
#include "common/ring/worker.hpp"
#include "daemon/sources/streams/stream_source.hpp"

namespace stoker::daemon {

/// Copies the sample ids of the claimed rows out of their slot.
void read_ids(const common::Claim& claim, common::Extents& extents, std::vector<std::int64_t>& ids);

/// Returns the slot's record of replacements. Each row has the id of its replacement, or kNoReplacement.
std::int64_t* replacements_of(const common::Claim& claim, common::Extents& extents);

/// The loop over a claim's rows, whether they come from a native source, from a Python dataset, or from what
/// a stream's reader has staged. It reads ahead, tells the supervisor which sample is being loaded, and
/// replaces bad samples.
class RowLoader {
 public:
  /// The source must outlive the loader. `skip` says whether bad samples are replaced.
  RowLoader(Source& source, bool skip);

  /// Calls `load(row, id)` and then `use(row)` for each claimed row, whose ids are `ids`. `load` does all
  /// that can fail for a bad sample, and leaves the slot alone. If it throws BadSample and bad samples are
  /// skipped, it is called again with the id of a replacement. Each skipped sample adds a line to `skipped`,
  /// which keeps it even if a later row throws.
  template <class Load, class Use>
  void load_rows(const common::Claim& claim, std::span<const std::int64_t> ids, common::RingWorker& worker,
                 common::Extents& extents, const Load& load, const Use& use, std::string& skipped) {
    if (stream_ != nullptr) use_staged_samples(claim, extents);
    std::size_t announced = 0;
    for (std::uint32_t row = claim.begin; row < claim.end; ++row) {
      const std::size_t index = row - claim.begin;
      for (; announced < std::min(ids.size(), index + kLookAhead); ++announced) announce(ids[announced]);
      if (reads_ahead_) read_ahead(worker);
      const auto load_sample = [&](std::int64_t id) {
        reading_.enter();
        worker.begin_sample(id, source_.name(id));
        load(row, id);
      };
      if (skip_) {
        const std::int64_t replacement =
            load_or_replace(claim, row, ids[index], length_bucket(claim, extents), load_sample, skipped);
        replacements_of(claim, extents)[row] = replacement;
      } else {
        load_sample(ids[index]);
      }
      use(row);
      reading_.enter();
    }
  }

  /// Returns what a message calls the sample, such as "sample 5 (cat.jpg)".
  [[nodiscard]] std::string describe(std::int64_t id) const;

 private:
  /// The source is told of this many samples before they are read.
  static constexpr std::size_t kLookAhead = 4;
  /// A row tries this many replacements before its bad sample kills the queue after all.
  static constexpr std::uint32_t kReplacementAttempts = 64;

  void announce(std::int64_t id) {
    // A stream has no length, and a Python dataset need not have one.
    STOKER_CHECK(static_cast<std::uint64_t>(id) < count_ || count_ == 0);
    source_.expect(id);
  }
  void use_staged_samples(const common::Claim& claim, common::Extents& extents);
  void read_ahead(common::RingWorker& worker);
  /// Returns the ids of the whole batch if batch_by chose them for their similar lengths, and otherwise none.
  static std::span<const std::int64_t> length_bucket(const common::Claim& claim, common::Extents& extents);
  [[nodiscard]] std::int64_t choose_replacement(std::uint64_t key, std::uint32_t attempt, std::int64_t id,
                                                std::span<const std::int64_t> bucket) const;

  /// Returns the id of the replacement, or kNoReplacement.
  template <class Load>
  std::int64_t load_or_replace(const common::Claim& claim, std::uint32_t row, std::int64_t id,
                               std::span<const std::int64_t> bucket, const Load& load, std::string& skipped) {
    for (std::uint32_t attempt = 0;; ++attempt) {
      const std::int64_t tried =
          attempt == 0 ? id : choose_replacement(claim.key(row, id), attempt, id, bucket);
      try {
        load(tried);
        return attempt == 0 ? proto::kNoReplacement : tried;
      } catch (const common::BadSample& error) {
        if (attempt == kReplacementAttempts || (count_ == 0 && stream_ == nullptr)) throw;
        if (attempt == 0 && row < claim.ticket.real_rows)
          skipped += proto::concat(proto::kSkipWarning, describe(id), ": ", error.what(), "\n");
      }
    }
  }

  Source& source_;
  StreamSource* stream_;  ///< The source again, if it is a stream.
  std::uint64_t count_;
  bool reads_ahead_;
  bool skip_;
  std::vector<std::int64_t> hints_;
  common::Activity reading_{proto::Stage::read};
};

}  // namespace stoker::daemon

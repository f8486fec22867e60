#include "daemon/pipeline/row_loader.hpp"

#include "daemon/pipeline/stager.hpp"
#include "proto/cause.hpp"

namespace stoker::daemon {
namespace {

/// A worker takes this many hints before each sample. That is enough for reading to get ahead of all workers,
/// and too few to delay the batch.
constexpr std::size_t kHintsPerSample = 8;
/// A worker takes the hints of whole batches from a server, so that it can join neighbours into one request.
constexpr std::size_t kRemoteHints = 4096;

}  // namespace

void read_ids(const common::Claim& claim, common::Extents& extents, std::vector<std::int64_t>& ids) {
  const common::Mapping& slot = extents.of(claim.slot);
  STOKER_CHECK(proto::data_offset(claim.ticket) <= slot.extent.bytes);
  const auto* all = reinterpret_cast<const std::int64_t*>(slot.data.get());
  ids.assign(all + claim.begin, all + claim.end);
}

std::int64_t* replacements_of(const common::Claim& claim, common::Extents& extents) {
  return reinterpret_cast<std::int64_t*>(extents.of(claim.slot).data.get() +
                                         proto::replacements_offset(claim.ticket));
}

RowLoader::RowLoader(Source& source, bool skip)
    : source_(source),
      stream_(dynamic_cast<StreamSource*>(&source)),
      count_(source.info().count),
      reads_ahead_(source.info().reads_ahead),
      skip_(skip),
      hints_(source.info().remote ? kRemoteHints : kHintsPerSample) {}

std::string RowLoader::describe(std::int64_t id) const {
  return proto::describe_sample(id, source_.name(id));
}

void RowLoader::use_staged_samples(const common::Claim& claim, common::Extents& extents) {
  if (claim.fetch) return stream_->use_staged({});
  stream_->use_staged(
      staged_samples(extents.ring().slot(claim.slot).staged, extents.staging().of(claim.slot)));
}

void RowLoader::read_ahead(common::RingWorker& worker) {
  const std::span<const std::int64_t> ids = worker.take_hints(hints_);
  for (const std::int64_t id : ids) {
    if (static_cast<std::uint64_t>(id) >= count_) break;
    worker.begin_read_ahead(id, source_.name(id));
    source_.read_ahead(id);
  }
  if (!ids.empty()) source_.start_reading_ahead();
}

std::span<const std::int64_t> RowLoader::length_bucket(const common::Claim& claim, common::Extents& extents) {
  if (claim.fetch || extents.ring().header().lengths == 0) return {};
  return {reinterpret_cast<const std::int64_t*>(extents.of(claim.slot).data.get()), claim.ticket.rows};
}

// The replacement is another sample, unless the source has only one. The stream for a seed never changes, so
// neither may this function, nor the text from which it derives its key.
std::int64_t RowLoader::choose_replacement(std::uint64_t key, std::uint32_t attempt, std::int64_t id,
                                           std::span<const std::int64_t> bucket) const {
  constexpr std::uint64_t kReplacement = common::derive(0, "stand-in");
  common::Draws draws(common::derive(key ^ kReplacement, attempt));
  if (stream_ != nullptr) return stream_->choose_replacement(draws, attempt > kReplacementAttempts / 2, id);
  // A longer sample would take the batch over its max_total, so the first attempts stay within the batch.
  if (bucket.size() > 1 && attempt <= kReplacementAttempts / 2) {
    const std::int64_t other = bucket[draws.below(bucket.size() - 1)];
    return other != id ? other : bucket.back();
  }
  const std::uint64_t offset = 1 + draws.below(count_ - 1);
  return static_cast<std::int64_t>((static_cast<std::uint64_t>(id) + offset) % count_);
}

}  // namespace stoker::daemon

#include "daemon/pipeline/stager.hpp"

#include <algorithm>
#include <unordered_set>

#include "common/ring/activity.hpp"
#include "daemon/sources/streams/search_limit.hpp"
#include "proto/text.hpp"

namespace stoker::daemon {
namespace {

using proto::concat;

class Stager final : public Filler {
 public:
  Stager(StreamSource& stream, const proto::Spec& spec) : stream_(stream), spec_(spec) {}

  [[nodiscard]] const SourceInfo& info() const override { return stream_.info(); }
  [[nodiscard]] bool slow() const override { return true; }

  std::string fill(const common::Claim& claim, common::RingWorker& worker,
                   common::Extents& extents) override {
    proto::Staged& staged = extents.ring().slot(claim.slot).staged;
    staged = {};
    const common::Mapping& slot = extents.of(claim.slot);
    STOKER_CHECK(proto::data_offset(claim.ticket) <= slot.extent.bytes);
    const proto::LaneRequest request = proto::decode_lane_request(
        {reinterpret_cast<const char*>(slot.data.get()) + proto::payload_offset(claim.ticket),
         claim.ticket.payload_bytes});
    // If anything below throws, the next ticket starts from its own cursors.
    if (std::exchange(expected_, {}) != std::pair(request.series, request.number))
      catch_up(request, claim, worker);

    std::uint64_t bytes = 0;
    const auto room_for = [&](std::uint64_t size) {
      const std::uint64_t offset = std::exchange(bytes, bytes + size);
      return reinterpret_cast<char*>(extents.staging().at_least(claim.slot, bytes, offset).data.get()) +
             offset;
    };
    take_batch(claim, worker, request,
               [&](const StreamSample& sample) { write_record(sample, room_for(record_size(sample))); });
    const std::uint64_t sample_bytes = bytes;
    std::vector<std::uint64_t> words;
    for (const LaneCursor& cursor : stream_.cursors())
      words.insert(words.end(), cursor.begin(), cursor.end());
    const auto cursor_words = static_cast<std::uint32_t>(words.size());
    words.insert(words.end(), dropped_.begin(), dropped_.end());
    std::ranges::copy(words, reinterpret_cast<std::uint64_t*>(room_for(std::span(words).size_bytes())));

    const std::uint32_t real_rows = apply_last_batch(claim.ticket.rows);
    std::ranges::copy(ids_, reinterpret_cast<std::int64_t*>(slot.data.get()));
    staged = {static_cast<std::uint32_t>(ids_.size()), real_rows, cursor_words,
              static_cast<std::uint32_t>(dropped_.size()), sample_bytes};
    expected_ = {request.series, request.number + 1};
    return std::move(skipped_);
  }

 private:
  /// Moves the stream to the start of the request's batch.
  void catch_up(const proto::LaneRequest& request, const common::Claim& claim, common::RingWorker& worker) {
    const proto::LaneCursors& from = request.cursors;
    const std::size_t size = info().stream.value().cursor_words;
    std::vector<LaneCursor> cursors(request.lanes, LaneCursor(size));
    STOKER_CHECK(from.words.empty() || from.words.size() == cursors.size() * size);
    for (std::size_t word = 0; word < from.words.size(); ++word)
      cursors[word / size][word % size] = from.words[word];
    // The stream for a seed never changes, so neither may this key.
    const std::uint64_t key = common::derive(common::derive(spec_.seed, "lanes"), from.first_epoch);
    stream_.start({key, spec_.shuffle, from.first_lane}, cursors);
    for (std::uint64_t batch = 0; batch < from.batches_on; ++batch)
      take_batch(claim, worker, request, [](const StreamSample& /*sample*/) {});
  }

  /// Passes the next batch's samples to `use`, and sets `ids_`, `dropped_` and `skipped_`.
  template <class Use>
  void take_batch(const common::Claim& claim, common::RingWorker& worker, const proto::LaneRequest& request,
                  const Use& use) {
    ids_.clear();
    in_batch_.clear();
    dropped_.clear();
    skipped_.clear();
    unnamed_ = 0;
    SearchLimit limit(stream_, common::Seconds(spec_.timeout), request.lanes);
    const IsInBatch is_in_batch = [this](std::int64_t id) { return in_batch_.contains(id); };
    while (ids_.size() < claim.ticket.rows) {
      common::Activity::heartbeat();
      const StreamSample sample = stream_.next(is_in_batch);
      if (sample.kind == StreamSample::Kind::end) break;
      if (sample.kind == StreamSample::Kind::bad) skip_or_throw(sample, worker);
      limit.note(sample);
      if (sample.kind != StreamSample::Kind::good) continue;
      ids_.push_back(sample.id);
      // A worker finds a record by its id, so a sample that comes twice is staged once.
      if (in_batch_.insert(sample.id).second) use(sample);
    }
    if (unnamed_ > 0) skipped_ += concat(proto::kSkipWarning, unnamed_, " more bad samples after those\n");
    const bool is_first = request.cursors.words.empty() && request.cursors.batches_on == 0;
    if (ids_.empty() && is_first && request.lanes == info().stream.value().lanes) limit.give_up("at all");
  }

  void skip_or_throw(const StreamSample& bad, common::RingWorker& worker) {
    const std::string name = stream_.describe(bad.id, bad.key);
    if (spec_.on_error != proto::OnError::skip) {
      worker.begin_read_ahead(bad.id, name);
      throw common::BadSample(std::string(bad.fault));
    }
    dropped_.push_back(bad.id);
    const std::string line =
        concat(proto::kSkipWarning, proto::describe_sample(bad.id, name), ": ", bad.fault, "\n");
    // The rest of the message's room is for other warnings.
    if (unnamed_ == 0 && skipped_.size() + line.size() <= worker.max_message_bytes() * 3 / 4) {
      skipped_ += line;
    } else {
      ++unnamed_;
    }
  }

  /// Drops or pads the ids of a short batch, and returns the number of real rows.
  std::uint32_t apply_last_batch(std::uint32_t full) {
    if (ids_.size() < full && spec_.last_batch == proto::LastBatch::discard) ids_.clear();
    const auto real_rows = static_cast<std::uint32_t>(ids_.size());
    while (real_rows > 0 && ids_.size() < full && spec_.last_batch == proto::LastBatch::pad)
      ids_.push_back(ids_[ids_.size() - real_rows]);
    return real_rows;
  }

  StreamSource& stream_;
  const proto::Spec& spec_;
  /// The series and the number of the batch at which the stream stands.
  std::optional<std::pair<std::uint64_t, std::uint64_t>> expected_;
  std::vector<std::int64_t> ids_;
  std::unordered_set<std::int64_t> in_batch_;
  std::vector<std::int64_t> dropped_;
  std::string skipped_;        ///< A line for each dropped sample that the message has room for.
  std::uint64_t unnamed_ = 0;  ///< The number of dropped samples that have no line there.
};

}  // namespace

std::unique_ptr<Filler> make_stager(StreamSource& stream, const proto::Spec& spec) {
  return std::make_unique<Stager>(stream, spec);
}

std::string_view staged_samples(const proto::Staged& staged, const common::Mapping& staging) {
  STOKER_CHECK(staged.sample_bytes <= staging.extent.bytes);
  return {reinterpret_cast<const char*>(staging.data.get()), staged.sample_bytes};
}

}  // namespace stoker::daemon

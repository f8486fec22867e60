#include "client/src/order/spec_sampler.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "client/src/api/errors.hpp"
#include "client/src/order/provenance.hpp"
#include "client/src/order/ranks.hpp"
#include "client/src/order/sampler_order.hpp"

namespace stoker::client {
namespace {

using proto::concat;

/// Returns the launcher's shard. A sampler works even where the launcher's variables name no valid rank.
proto::Shard own_rank() {
  try {
    return find_launch().value_or(Launch()).shard;
  } catch (const proto::BadSpec&) {
    return {};
  }
}

/// Calls the user's function, and keeps its latest answer. A plain sampler's ids are kept as one batch.
class CachedSampler {
 public:
  using Batches = std::shared_ptr<const std::vector<Ids>>;

  explicit CachedSampler(SpecSampler functions) : functions_(std::move(functions)) {}

  [[nodiscard]] bool batched() const { return !functions_.sampler; }

  Batches of(std::uint64_t epoch) {
    if (batches_ && epoch == epoch_) return batches_;
    std::vector<Ids> batches = batched() ? functions_.batch_sampler(epoch) : std::vector<Ids>();
    if (!batched()) batches.push_back(functions_.sampler(epoch));
    epoch_ = epoch;
    return batches_ = std::make_shared<const std::vector<Ids>>(std::move(batches));
  }

 private:
  SpecSampler functions_;
  std::uint64_t epoch_ = 0;
  Batches batches_;
};

/// A C++ sampler gives the same ids whenever it is called for an epoch, so it may be read outside a pass too.
///
/// A state's fingerprint is followed by a space and by its provenance.
class SpecSamplerOrder final : public SamplerOrder {
 public:
  SpecSamplerOrder(std::shared_ptr<CachedSampler> sampler, const proto::Spec& spec,
                   const proto::Opened& queue)
      : SamplerOrder(spec, queue, sampler->batched()),
        sampler_(std::move(sampler)),
        launch_(own_rank()),
        rank_(spec.shard ? 0 : launch_.rank) {}

  [[nodiscard]] bool ended(const Cursor& cursor) const override { return cursor.position >= steps(cursor); }

  Cursor epoch_start(const Cursor& from, std::uint64_t epoch) override {
    if (rolls_over() && epoch == from.epoch + 1 && !started()) start(from);
    return SamplerOrder::epoch_start(from, epoch);
  }

  [[nodiscard]] std::string save(const Cursor& cursor) const override {
    const std::string provenance = write_provenance({launch_}, {.last_ids = checksum_of(cursor)});
    nlohmann::json state = proto::Document::parse(SamplerOrder::save(cursor)).json();
    state["fingerprint"] = concat(state["fingerprint"].get<std::string>(), " ", provenance);
    return state.dump();
  }

  [[nodiscard]] Cursor load(const proto::Document& state) override {
    const std::string fingerprint = state["fingerprint"].text().value_or("");
    const std::size_t space = fingerprint.find(' ');
    if (space == std::string::npos) return SamplerOrder::load(state);
    nlohmann::json plain = state.json();
    plain["fingerprint"] = fingerprint.substr(0, space);
    Cursor cursor = SamplerOrder::load(proto::Document(std::move(plain)));
    if (cursor.position > 0) check_within_epoch(fingerprint.substr(space + 1), cursor);
    return cursor;
  }

 private:
  std::uint64_t begin_epoch(std::uint64_t epoch) override {
    batches_ = sampler_->of(epoch);
    read_ = 0;
    return rank_;
  }

  Ids read_ids(std::size_t count) override {
    const auto rest = std::span(batches_->front()).subspan(read_);
    const auto ids = rest.first(std::min(count, rest.size()));
    read_ += ids.size();
    return {ids.begin(), ids.end()};
  }

  std::optional<Ids> read_batch() override {
    if (read_ == batches_->size()) return std::nullopt;
    return (*batches_)[read_++];
  }

  [[nodiscard]] std::uint64_t length(std::uint64_t epoch) const override {
    const CachedSampler::Batches batches = sampler_->of(epoch);
    return sampler_->batched() ? batches->size() : batches->front().size();
  }

  [[nodiscard]] std::string_view advice() const override {
    return ". Make its order depend only on a seed and on the epoch.";
  }

  /// Checks a state from the middle of an epoch, and adds its checksum to the cursor.
  void check_within_epoch(const std::string& provenance, Cursor& cursor) const {
    const Verdict verdict = check_provenance({launch_}, provenance, true);
    if (!verdict.problem.empty()) throw proto::BadSpec(verdict.problem);
    cursor.checksum = verdict.evidence.last_ids;
    if (!cursor.checksum) return;
    // A copy does the check, so that a state which is refused leaves the pass under way alone.
    SpecSamplerOrder(*this).start(cursor);
  }

  std::shared_ptr<CachedSampler> sampler_;
  proto::Shard launch_;
  std::uint32_t rank_;
  CachedSampler::Batches batches_;
  std::size_t read_ = 0;  ///< How many of the epoch's ids, or of its batches, have been read.
};

}  // namespace

SpecSampler::SpecSampler(const Spec& spec) : sampler(spec.sampler), batch_sampler(spec.batch_sampler) {
  if (!*this) return;
  const auto refuse = [&](const char* option, bool given) {
    if (given)
      throw SpecError(concat(option, " cannot be used with ", batch_sampler ? "batch_sampler" : "sampler"));
  };
  const Shard shard = spec.shard.value_or(Shard());
  const auto launched = [] { return find_launch().value_or(Launch()).shard.world_size; };
  refuse("batch_by", spec.batch_by.has_value());
  refuse("shuffle", spec.shuffle);
  refuse("shard", (shard.by_launcher ? with_public_errors(launched) : shard.world_size) != 1);
  if (!batch_sampler) return;
  refuse("sampler", static_cast<bool>(sampler));
  refuse("batch_size", spec.batch_size != 0);
  refuse("last_batch", spec.last_batch != "keep");
}

std::unique_ptr<BatchOrder> make_sampler_order(SpecSampler sampler, const proto::Spec& spec,
                                               const proto::Opened& queue) {
  return std::make_unique<SpecSamplerOrder>(std::make_shared<CachedSampler>(std::move(sampler)), spec, queue);
}

}  // namespace stoker::client

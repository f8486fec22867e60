#include "client/src/order/sampling.hpp"

#include <algorithm>
#include <boost/crc.hpp>
#include <deque>
#include <nlohmann/json.hpp>

#include "client/src/api/errors.hpp"
#include "client/src/order/ranks.hpp"
#include "proto/arguments.hpp"

namespace stoker::client {
namespace {

using proto::concat;
using proto::LastBatch;
using Ids = std::vector<std::int64_t>;

/// A sampler works even where a launcher's variables name no rank.
proto::Shard own_rank() {
  try {
    return find_launch().value_or(Launch()).shard;
  } catch (const proto::BadSpec&) {
    return {};
  }
}

class SamplerOrder final : public BatchOrder {
 public:
  SamplerOrder(Sampling sampling, const proto::Spec& spec, const proto::Opened& queue)
      : sampling_(std::move(sampling)),
        batch_size_(spec.batch_size),
        last_batch_(spec.last_batch),
        seed_(spec.seed),
        launch_(own_rank()),
        first_position_(spec.shard ? 0 : std::uint64_t{launch_.rank} << kPositionBits),
        fingerprint_(concat(std::hex, queue.fingerprint)),
        identity_({{"order", "sampler"},
                   {"seed", std::to_string(spec.seed)},
                   {"samples", queue.count},
                   {"batch_size", sampling_.sampler ? nlohmann::json(batch_size_) : nlohmann::json()}}) {}

  [[nodiscard]] std::uint64_t steps(const Cursor& cursor) const override {
    return epoch_at(cursor).orders.size();
  }
  [[nodiscard]] bool ended(const Cursor& cursor) const override { return cursor.position >= steps(cursor); }
  [[nodiscard]] BatchRequest order(const Cursor& cursor) const override {
    return epoch_at(cursor).orders.at(cursor.position);
  }
  [[nodiscard]] Cursor advance(const Cursor& cursor) const override {
    return {cursor.epoch, cursor.position + 1, cursor.carry};
  }
  [[nodiscard]] Cursor next_epoch(const Cursor& cursor) const override {
    return {cursor.epoch + 1, 0, name_carry(epoch_at(cursor).tail)};
  }
  [[nodiscard]] bool foreseeable() const override { return false; }

  [[nodiscard]] proto::Document save(const Cursor& cursor) const override {
    nlohmann::json provenance{{"ranks", launch_.world_size}};
    if (launch_.world_size == 1 && cursor.position > 0) provenance["last_ids"] = last_ids(cursor);
    nlohmann::json state = identity_;
    state.update({{"version", proto::kStateVersion},
                  {"fingerprint", concat(fingerprint_, " ", provenance.dump())},
                  {"epoch", cursor.epoch},
                  {"place", cursor.position},
                  {"carry", carry_named(cursor.carry)}});
    return proto::Document(std::move(state));
  }

  [[nodiscard]] Cursor load(const proto::Document& state) const override {
    const proto::Arguments saved(state, "the saved state");
    proto::check_state_version(saved);
    for (const auto& [name, value] : identity_.items()) {
      if (state[name].json() == value) continue;
      throw proto::BadSpec(concat("the saved state has ", name, " ", state[name].dump(),
                                  ", but this loader has ", value.dump()));
    }
    const auto count = [&](const char* name) {
      return static_cast<std::uint64_t>(saved.integer(name, 0, INT64_MAX));
    };
    const Cursor cursor{count("epoch"), count("place"), name_carry(saved.integers("carry", 0, INT64_MAX))};
    const std::string fingerprint = saved.text("fingerprint");
    const std::size_t space = fingerprint.find(' ');
    if (fingerprint.substr(0, space) != fingerprint_) {
      throw proto::BadSpec(concat("the saved state has fingerprint ", fingerprint.substr(0, space),
                                  ", but this loader has ", fingerprint_));
    }
    if (space != std::string::npos && cursor.position > 0)
      check_provenance(proto::Document::parse(fingerprint.substr(space + 1)), cursor);
    return cursor;
  }

 private:
  /// A sample's draws depend on its position, and each rank has this many bits of positions to itself.
  static constexpr unsigned kPositionBits = 40;

  /// The count of batches before the cursor, and the checksum of the ids in the last of them.
  [[nodiscard]] nlohmann::json last_ids(const Cursor& cursor) const {
    const std::vector<BatchRequest>& orders = epoch_at(cursor).orders;
    boost::crc_32_type checksum;
    if (cursor.position <= orders.size()) {
      const Ids& ids = orders[cursor.position - 1].ids;
      checksum.process_bytes(ids.data(), ids.size() * sizeof(std::int64_t));
    }
    return {cursor.position, checksum.checksum()};
  }

  /// For a state from the middle of an epoch. stoker/_provenance.py describes what it holds.
  void check_provenance(const proto::Document& saved, const Cursor& cursor) const {
    if (const auto ranks = saved["ranks"].integer(); ranks && *ranks != launch_.world_size) {
      throw proto::BadSpec(concat("the saved state is from the middle of an epoch on ", *ranks,
                                  " ranks, and there are now ", launch_.world_size,
                                  ". Resume on as many ranks, or from the end of an epoch."));
    }
    const nlohmann::json ids = saved["last_ids"].json();
    if (ids.is_array() && !ids.empty() && ids[0] == cursor.position && ids != last_ids(cursor)) {
      throw proto::BadSpec(concat("the sampler gives other ids for batch ", cursor.position - 1,
                                  " than it gave before the state was saved. Make its order depend only on a "
                                  "seed and on the epoch."));
    }
  }

  struct Epoch {
    Cursor start;
    std::vector<BatchRequest> orders{};
    Ids tail{};  ///< What rolls over.
  };

  /// A cursor has room only for a number, so it names its carry by a hash, or has 0 for none.
  std::uint64_t name_carry(const Ids& ids) const {
    constexpr std::size_t kCarriesKept = 8;
    std::uint64_t name = 0;
    for (const std::int64_t id : ids) name = common::derive(name, static_cast<std::uint64_t>(id)) | 1U;
    if (name == 0 || std::ranges::count(carries_, name, &Carry::first) > 0) return name;
    if (carries_.size() == kCarriesKept) carries_.pop_front();
    return carries_.emplace_back(name, ids).first;
  }

  [[nodiscard]] Ids carry_named(std::uint64_t name) const {
    const auto found = std::ranges::find(carries_, name, &Carry::first);
    return found == carries_.end() ? Ids() : found->second;
  }

  const Epoch& epoch_at(const Cursor& cursor) const {
    const Cursor start{cursor.epoch, 0, cursor.carry};
    const auto found = std::ranges::find(epochs_, start, &Epoch::start);
    if (found != epochs_.end()) return *found;
    // The stream looks at the epoch that it leaves and at the one that it comes to.
    if (epochs_.size() == 2) epochs_.pop_front();
    return epochs_.emplace_back(cut(start));
  }

  [[nodiscard]] Epoch cut(const Cursor& start) const {
    Epoch epoch{start};
    std::uint64_t position = first_position_;
    const auto add = [&](Ids ids, std::size_t real_rows) {
      const auto rows = static_cast<std::uint32_t>(ids.size());
      epoch.orders.push_back({{start.epoch, epoch.orders.size(), position, rows,
                               static_cast<std::uint32_t>(real_rows), draws_key(seed_, start.epoch, false)},
                              std::move(ids)});
      position += rows;
    };
    if (sampling_.batch_sampler) {
      for (const Ids& ids : sampling_.batch_sampler(start.epoch)) add(ids, ids.size());
      return epoch;
    }
    Ids all = carry_named(start.carry);
    std::ranges::copy(sampling_.sampler(start.epoch), std::back_inserter(all));
    auto next = all.begin();
    for (; all.end() - next >= batch_size_; next += batch_size_) add({next, next + batch_size_}, batch_size_);
    Ids tail(next, all.end());
    const std::size_t real_rows = tail.size();
    if (last_batch_ == LastBatch::rollover) epoch.tail = tail;
    if (tail.empty() || last_batch_ == LastBatch::rollover || last_batch_ == LastBatch::discard) return epoch;
    while (last_batch_ == LastBatch::pad && tail.size() < batch_size_)
      tail.push_back(tail[tail.size() - real_rows]);
    add(std::move(tail), real_rows);
    return epoch;
  }

  using Carry = std::pair<std::uint64_t, Ids>;

  Sampling sampling_;
  std::uint32_t batch_size_;
  LastBatch last_batch_;
  std::uint64_t seed_;
  proto::Shard launch_;
  std::uint64_t first_position_;
  std::string fingerprint_;
  nlohmann::json identity_;
  mutable std::deque<Epoch> epochs_;
  mutable std::deque<Carry> carries_;
};

}  // namespace

Sampling::Sampling(const Spec& spec) : sampler(spec.sampler), batch_sampler(spec.batch_sampler) {
  if (!*this) return;
  const auto refuse = [&](const char* option, bool given) {
    if (given)
      throw SpecError(concat(option, " cannot be used with ", batch_sampler ? "batch_sampler" : "sampler"));
  };
  const Shard shard = spec.shard.value_or(Shard());
  const auto launched = [] { return find_launch().value_or(Launch()).shard.world_size; };
  refuse("shuffle", spec.shuffle);
  refuse("shard", (shard.by_launcher ? with_public_errors(launched) : shard.world_size) != 1);
  if (!batch_sampler) return;
  refuse("sampler", static_cast<bool>(sampler));
  refuse("batch_size", spec.batch_size != 0);
  refuse("last_batch", spec.last_batch != "keep");
}

std::unique_ptr<BatchOrder> make_sampler_order(Sampling sampling, const proto::Spec& spec,
                                               const proto::Opened& queue) {
  return std::make_unique<SamplerOrder>(std::move(sampling), spec, queue);
}

}  // namespace stoker::client

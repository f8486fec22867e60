#include "client/src/order/sampler_order.hpp"

#include <nlohmann/json.hpp>

#include "client/src/order/draw_keys.hpp"
#include "client/src/order/tails.hpp"
#include "proto/errors.hpp"

namespace stoker::client {

SamplerOrder::SamplerOrder(const proto::Spec& spec, const proto::Opened& queue, bool batched)
    : batched_(batched),
      batch_size_(spec.batch_size),
      last_batch_(spec.last_batch),
      seed_(spec.seed),
      identity_(make_identity("sampler", queue.fingerprint, spec.seed)) {
  identity_.emplace_back("samples", proto::Document(queue.count));
  identity_.emplace_back("batch_size", batched ? proto::Document() : proto::Document(batch_size_));
}

void SamplerOrder::start(const Cursor& cursor) {
  const std::uint64_t rank = begin_epoch(cursor.epoch);
  Reading& reading = reading_.emplace(Reading{{.epoch = cursor.epoch, .carried_ids = cursor.carried_ids},
                                              first_sampler_position(rank),
                                              cursor.carried_ids});
  while (reading.cursor.position < cursor.position && next()) continue;
  if (!cursor.checksum || cursor.position == 0) return;
  const Ids ids = reading.cursor.position == cursor.position ? reading.cursor.last_ids : Ids();
  check_ids_repeat(*cursor.checksum, checksum_ids(cursor.position, ids), advice());
}

std::optional<Step> SamplerOrder::next() {
  Reading& reading = reading_.value();
  if (!read_following(reading)) return std::nullopt;
  BatchRequest request = std::exchange(reading.following, std::nullopt).value();
  reading.sample_position += request.ids.size();
  ++reading.cursor.position;
  reading.cursor.last_ids = request.ids;
  return Step{std::move(request), reading.cursor};
}

bool SamplerOrder::read_following(Reading& reading) {
  if (reading.following) return true;
  std::optional<Ids> ids = cut(reading);
  if (!ids) return false;
  const auto real_rows = static_cast<std::uint32_t>(ids->size());
  while (last_batch_ == proto::LastBatch::pad && ids->size() < batch_size_)
    ids->push_back((*ids)[ids->size() - real_rows]);
  const Cursor& cursor = reading.cursor;
  const auto rows = static_cast<std::uint32_t>(ids->size());
  reading.following = BatchRequest{{cursor.epoch, cursor.position, reading.sample_position, rows, real_rows,
                                    epoch_key(seed_, cursor.epoch)},
                                   *std::move(ids)};
  return true;
}

std::optional<Ids> SamplerOrder::cut(Reading& reading) {
  if (reading.exhausted) return std::nullopt;
  // If the sampler throws, it is not read again, and nothing rolls over.
  reading.exhausted = true;
  Ids ids = std::exchange(reading.unbatched, {});
  if (batched_) {
    std::optional<Ids> batch = read_batch();
    reading.exhausted = !batch;
    return batch;
  }
  if (ids.size() < batch_size_)
    std::ranges::copy(read_ids(batch_size_ - ids.size()), std::back_inserter(ids));
  if (ids.size() >= batch_size_) {
    reading.exhausted = false;
    reading.unbatched.assign(ids.begin() + batch_size_, ids.end());
    ids.resize(batch_size_);
    return ids;
  }
  if (keeps_tail(last_batch_) && !ids.empty()) return ids;
  reading.unbatched = std::move(ids);
  return std::nullopt;
}

Cursor SamplerOrder::epoch_start(const Cursor& from, std::uint64_t epoch) {
  // A trainer that counts batches never asks for the end of the pass, so the sampler may be one read short.
  const bool carries = rolls_over() && epoch == from.epoch + 1 && reading_ &&
                       from.position >= reading_->cursor.position && !read_following(*reading_);
  return {.epoch = epoch, .carried_ids = carries ? reading_->unbatched : Ids()};
}

std::uint64_t SamplerOrder::steps(const Cursor& cursor) const {
  if (batched_) return length(cursor.epoch);
  return count_batches(length(cursor.epoch) + cursor.carried_ids.size(), batch_size_, last_batch_);
}

std::string SamplerOrder::save(const Cursor& cursor) const {
  return write_position(identity_, cursor, {{"carry", proto::Document(cursor.carried_ids)}});
}

Cursor SamplerOrder::load(const proto::Document& state) {
  Cursor cursor = read_position(identity_, state);
  for (const proto::Document& id : state["carry"].list().value_or(std::vector<proto::Document>(1))) {
    if (!id.integer()) throw proto::BadSpec("the saved state: carry must be a list of ids");
    cursor.carried_ids.push_back(id.integer().value());
  }
  return cursor;
}

}  // namespace stoker::client

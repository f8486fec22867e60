#include "client/src/order/lane_order.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <stoker/errors.hpp>

#include "client/src/order/draw_keys.hpp"
#include "client/src/queue/batch_data.hpp"

namespace stoker::client {

LaneOrder::LaneOrder(const proto::Spec& spec, const proto::Opened& queue, Options options)
    : options_(std::move(options)),
      seed_(spec.seed),
      identity_(make_identity("lanes", queue.fingerprint, spec.seed)),
      running_(queue.ring.workers, true),
      states_(queue.ring.workers) {
  identity_.emplace_back("lanes", proto::Document(queue.ring.workers));
  identity_.emplace_back("batch_size", proto::Document(options_.rows));
}

void LaneOrder::start(const Cursor& cursor) {
  ahead_ = cursor;
  running_.assign(running_.size(), true);
}

std::optional<Step> LaneOrder::next() {
  if (ended(ahead_)) return std::nullopt;
  while (!running_[ahead_.position % running_.size()]) ++ahead_.position;
  const auto lane = static_cast<std::uint32_t>(ahead_.position % running_.size());
  const std::uint64_t step = ahead_.position / running_.size();
  ++ahead_.position;
  const std::uint32_t rows = options_.rows;
  const std::string payload = options_.payload + states_[lane];
  BatchRequest request{{ahead_.epoch, step, lane_position(lane, step * rows), rows, rows,
                        options_.key.value_or(epoch_key(seed_, ahead_.epoch)), lane,
                        static_cast<std::uint32_t>(payload.size())},
                       std::vector<std::int64_t>(rows),
                       payload};
  std::iota(request.ids.begin(), request.ids.end(), step * rows);
  return Step{std::move(request), ahead_};
}

bool LaneOrder::accept(const BatchData& batch, Cursor& /*after*/) {
  last_lane_ = batch.request.ticket.lane;
  return running_[last_lane_];
}

bool LaneOrder::ended(const Cursor& /*cursor*/) const {
  return std::find(running_.begin(), running_.end(), true) == running_.end();
}

std::uint64_t LaneOrder::steps(const Cursor& /*cursor*/) const {
  throw Error("the number of an iterable's batches is not known");
}

}  // namespace stoker::client

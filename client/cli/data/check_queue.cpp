#include "client/cli/data/check_queue.hpp"

#include <numeric>

#include "client/src/order/draw_keys.hpp"
#include "client/src/queue/batch_data.hpp"

namespace stoker::cli {

CheckQueue::CheckQueue(const client::OpenRequest& request, const client::Hooks& hooks)
    : key_(client::epoch_key(request.spec.seed, 0)),
      connection_(request, hooks),
      consumer_(connection_.ring()),
      extents_(connection_.ring(), false),
      free_(connection_.ring().shape().capacity) {
  std::iota(free_.begin(), free_.end(), 0);
}

void CheckQueue::post(std::vector<std::int64_t> ids) {
  const common::SlotId slot = free_.back();
  const auto rows = static_cast<std::uint32_t>(ids.size());
  const proto::Ticket ticket{
      .position = static_cast<std::uint64_t>(ids[0]), .rows = rows, .real_rows = rows, .key = key_};
  proto::BatchRequest request{ticket, std::move(ids)};
  consumer_.post(slot, request, opened().fields, extents_);
  free_.pop_back();
  posted_.push_back({slot, std::move(request)});
}

std::vector<TicketResult> CheckQueue::take() {
  std::vector<TicketResult> results;
  const common::Clock::time_point start = common::Clock::now();
  if (!posted_.empty()) consumer_.wait(posted_.front().slot, client::kSlice);
  connection_.counters().waited_ns +=
      static_cast<std::uint64_t>(std::chrono::nanoseconds(common::Clock::now() - start).count());
  // Later tickets do not wait for one whose worker has stalled.
  for (auto each = posted_.begin(); each != posted_.end();) {
    if (connection_.ring().settled(each->slot)) {
      results.push_back(collect(std::move(*each)));
      each = posted_.erase(each);
    } else {
      ++each;
    }
  }
  connection_.watch(results.empty());
  return results;
}

TicketResult CheckQueue::collect(Posted posted) {
  TicketResult result{std::move(posted.request.ids)};
  for (const std::string& bytes : consumer_.collect(posted.slot)) {
    const proto::Message message = proto::decode(bytes);
    if (const auto* killed = std::get_if<proto::Killed>(&message)) result.faults.push_back(killed->cause);
  }
  free_.push_back(posted.slot);
  connection_.counters().delivered += posted.request.ticket.rows;
  if (!result.faults.empty() || proto::all_fixed(opened().fields)) return result;
  const auto batch =
      client::read_slot(connection_.opened(), {posted.request.ticket, {}}, extents_.of(posted.slot),
                        connection_.ring().slot(posted.slot).manifest, false);
  for (const proto::Part& part : batch->parts) {
    if (opened().fields[part.field].type.kind == proto::FieldKind::tensor)
      result.shapes += proto::concat(name(part.dtype), to_string(part.shape));
  }
  return result;
}

std::vector<std::int64_t> CheckQueue::pending() const {
  std::vector<std::int64_t> ids;
  for (const Posted& each : posted_) ids.insert(ids.end(), each.request.ids.begin(), each.request.ids.end());
  return ids;
}

}  // namespace stoker::cli

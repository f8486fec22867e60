#include "daemon/supervisor/meter.hpp"

#include <algorithm>

namespace stoker::daemon {

using common::Seconds;
using proto::Stage;

namespace {

using SecondsByName = std::map<std::string, double>;

void add_time(SecondsByName& times, const std::string& name, Seconds span) {
  // A worker that corrupts its record could produce any number of names.
  constexpr std::size_t kMostNames = 256;
  if (times.size() < kMostNames || times.contains(name)) times[name] += span.count();
}

/// Returns what each name has gained since `then`, as a fraction of `total`, with the largest first.
std::vector<proto::OpStatus> shares_of(const SecondsByName& now, const SecondsByName& then, double total) {
  std::vector<proto::OpStatus> shares;
  for (const auto& [name, seconds] : now) {
    const double spent = seconds - (then.contains(name) ? then.at(name) : 0);
    if (spent > 0) shares.push_back({name, spent / total});
  }
  std::ranges::stable_sort(shares, std::greater(), &proto::OpStatus::fraction);
  return shares;
}

}  // namespace

void Meter::charge_function(const std::string& name, Seconds span) {
  if (!name.empty()) add_time(profile_.functions, name, span);
}

void Meter::charge(const common::ActivitySnapshot& activity, char state, Seconds span) {
  proto::Stages& stages = profile_.stages;
  if (activity.stage == Stage::idle) {
    stages.idle += span.count();
  } else if (state == 'D' || (activity.stage == Stage::read && state == 'S')) {
    // An op may wait for storage too, since a mapped file is read when it is first touched.
    stages.storage += span.count();
  } else if (activity.stage == Stage::ops) {
    stages.ops += span.count();
    add_time(profile_.ops, activity.name, span);
  } else {
    (activity.stage == Stage::read ? stages.read : stages.decode) += span.count();
  }
}

void Meter::record(common::Clock::time_point time, std::vector<ConsumerReading> consumers) {
  constexpr Seconds kWindow(5);
  readings_.push_back({time, std::move(consumers), profile_});
  while (time - readings_.front().time > kWindow) readings_.pop_front();
}

void Meter::report(proto::QueueStatus& status) const {
  constexpr std::array kStages{&proto::Stages::storage, &proto::Stages::read, &proto::Stages::decode,
                               &proto::Stages::ops, &proto::Stages::idle};
  status.seconds = profile_.stages;
  if (readings_.empty()) return;
  const Profile& then = readings_.front().profile;
  double total = 0;
  for (const auto stage : kStages) total += profile_.stages.*stage - then.stages.*stage;
  if (total <= 0) return;
  for (const auto stage : kStages)
    status.fractions.*stage = (profile_.stages.*stage - then.stages.*stage) / total;
  status.ops = shares_of(profile_.ops, then.ops, total);
  status.functions = shares_of(profile_.functions, then.functions, total);
}

void Meter::report(std::size_t consumer, proto::ConsumerStatus& status) const {
  const auto first =
      std::ranges::find_if(readings_, [&](const Reading& each) { return consumer < each.consumers.size(); });
  if (first == readings_.end() || first->time == readings_.back().time) return;
  const double span = Seconds(readings_.back().time - first->time).count();
  const ConsumerReading& then = first->consumers[consumer];
  const ConsumerReading& now = readings_.back().consumers.at(consumer);
  status.samples_per_second = static_cast<double>(now.delivered - then.delivered) / span;
  status.waiting = std::clamp((now.waited - then.waited) / span, 0.0, 1.0);
}

}  // namespace stoker::daemon

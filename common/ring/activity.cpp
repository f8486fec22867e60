#include "common/ring/activity.hpp"

#include <algorithm>
#include <vector>

namespace stoker::common {
namespace {

constexpr std::uint32_t kStageBits = 8;
constexpr std::size_t kMostNames = std::tuple_size_v<decltype(proto::WorkerRecord::activities)>;

struct ActivityNames {
  void publish() const {
    for (std::size_t i = 0; record != nullptr && i < all.size(); ++i) record->activities[i].store(all[i]);
  }

  std::vector<std::string> all{""};
  proto::WorkerRecord* record = nullptr;
};

ActivityNames& activity_names() {
  static ActivityNames names;
  return names;
}

}  // namespace

Activity::Activity(proto::Stage stage, std::string_view name) : word_(static_cast<std::uint32_t>(stage)) {
  ActivityNames& names = activity_names();
  const auto index = static_cast<std::uint32_t>(std::ranges::find(names.all, name) - names.all.begin());
  if (index == kMostNames) return;
  word_ |= index << kStageBits;
  if (index < names.all.size()) return;
  names.all.emplace_back(name);
  names.publish();
}

void Activity::report_in(proto::WorkerRecord& record) {
  activity_names().record = &record;
  activity_names().publish();
  current_ = &record.activity;
}

void Activity::heartbeat() {
  if (proto::WorkerRecord* record = activity_names().record) ++record->heartbeat;
}

void Activity::show_function(std::string_view name) {
  if (proto::WorkerRecord* record = activity_names().record) record->function.store(name);
}

ActivitySnapshot activity_of(const proto::WorkerRecord& record) {
  const std::uint32_t word = record.activity;
  return {std::min(static_cast<proto::Stage>(word & ((1U << kStageBits) - 1)), proto::Stage::ops),
          record.activities[(word >> kStageBits) % kMostNames].load()};
}

}  // namespace stoker::common

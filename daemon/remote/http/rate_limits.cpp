#include "daemon/remote/http/rate_limits.hpp"

#include <map>
#include <mutex>

namespace stoker::daemon {
namespace {

struct EmptyQuotas {
  std::mutex mutex;
  std::map<std::string, std::chrono::time_point<common::Clock, common::Seconds>> renewal_times;
};

EmptyQuotas& empty_quotas() {
  static EmptyQuotas quotas;
  return quotas;
}

}  // namespace

void note_empty_quota(const std::string& quota, common::Seconds wait) {
  EmptyQuotas& quotas = empty_quotas();
  const std::scoped_lock lock(quotas.mutex);
  quotas.renewal_times[quota] = common::Clock::now() + wait;
}

common::Seconds time_until_quota(const std::string& quota) {
  EmptyQuotas& quotas = empty_quotas();
  const std::scoped_lock lock(quotas.mutex);
  const auto found = quotas.renewal_times.find(quota);
  if (found == quotas.renewal_times.end()) return {};
  return std::max<common::Seconds>(found->second - common::Clock::now(), common::Seconds(0));
}

}  // namespace stoker::daemon

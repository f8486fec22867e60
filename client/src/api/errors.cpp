#include "client/src/api/errors.hpp"

namespace stoker {

static_assert(static_cast<int>(Reason::stopped) == static_cast<int>(proto::Reason::stopped));

std::string_view name(Reason reason) { return proto::kReasonNames.at(static_cast<std::size_t>(reason)); }

QueueKilled client::to_error(const proto::Cause& cause) {
  return {to_string(cause), static_cast<Reason>(cause.reason), cause.pid, cause.signal,
          cause.sample,     proto::printable(cause.traceback)};
}

}  // namespace stoker
